// A line passes only if every peer would read it as the gate does.
import { isUtf8 } from 'node:buffer';
import { formatWireJson, parseWireJson } from '#recorder';
import { LINE_TOO_LONG } from './lines.js';

export type Message = Readonly<Record<string, unknown>>;
export type RequestId = string | number | bigint;
export type Answer = { readonly result: unknown } | { readonly error: unknown };

export const RpcCode = { parseError: -32700, invalidRequest: -32600, internalError: -32603 } as const;
export const CALL = 'tools/call';
export const CANCELLED = 'notifications/cancelled';

/** Puts a peer's text into a message for people. */
export type Quote = (text: string) => string;

export interface Reading {
  /** Several for a batch; none if the line is not JSON-RPC at all. */
  readonly messages: readonly Message[];
  readonly batch: boolean;
  /** Peers may read different values from it. */
  readonly ambiguous?: boolean;
  /** Why the line may not pass. */
  readonly fault?: string;
}

const ENVELOPE_MEMBERS = ['id', 'method', 'params', 'result', 'error'];
const CALL_MEMBERS = ['name', 'arguments', 'task', 'inputResponses', 'requestState'];
const UPDATE_MEMBERS = ['taskId', 'inputResponses'];
const DUPLICATE = 'an object in it names a member twice';

/** With `hide`, a fault quotes names but never the line, which may hold a call's values. */
export function readServerLine(line: Buffer | null, quote: Quote, hide = false): Reading {
  const reading = readLine(line, quote, hide);
  if (reading.fault !== undefined || reading.messages.every((message) => 'jsonrpc' in message))
    return reading;
  return { ...reading, fault: `it is not JSON-RPC${hide ? '' : `: ${quote(line!.toString().trim())}`}` };
}

export function readClientLine(line: Buffer | null, quote: Quote, hide = false): Reading {
  const reading = readLine(line, quote, hide);
  if (reading.fault !== undefined) return reading;
  // A decoder that skips bad bytes could find a call in any message.
  if (!isUtf8(line!)) return { ...reading, fault: 'it is not UTF-8' };
  const call = reading.messages.find(({ method }) => method === CALL);
  if (call === undefined) {
    const updates = reading.messages.filter(({ method }) => method === 'tasks/update');
    const faults = updates.map(({ params }) =>
      reading.ambiguous ? DUPLICATE : lookalikeFault(isObject(params) ? params : {}, UPDATE_MEMBERS, quote),
    );
    return { ...reading, fault: faults.find(Boolean) };
  }
  if (reading.batch) return { ...reading, fault: `it is a batch with a ${CALL}; send that alone` };
  return { ...reading, fault: reading.ambiguous ? DUPLICATE : callFault(call, quote) };
}

function readLine(line: Buffer | null, quote: Quote, hide: boolean): Reading {
  if (line === null) return unreadable(LINE_TOO_LONG);
  const text = new TextDecoder().decode(line);
  let json;
  try {
    json = parseWireJson(text);
  } catch {
    return unreadable(`it is not JSON${hide ? '' : `: ${quote(text.trim())}`}`);
  }
  const messages = [json.value].flat();
  if (messages.length === 0 || !messages.every(isObject)) return unreadable('it is not a JSON-RPC message');
  const ambiguous = json.duplicates !== undefined || !isUtf8(line);
  const reading = { messages, batch: Array.isArray(json.value), ambiguous };
  // To JSON it is white space, but Python's and Java's line readers start a new message there.
  if (/\r(?![\r\n])/.test(text)) return { ...reading, fault: 'it holds a carriage return before its end' };
  if (json.duplicates === 'envelope') return { ...reading, fault: DUPLICATE };
  return { ...reading, fault: messages.map((message) => envelopeFault(message, quote)).find(Boolean) };
}

function unreadable(fault: string): Reading {
  return { messages: [], batch: false, fault };
}

function envelopeFault(message: Message, quote: Quote): string | undefined {
  const { method } = message;
  if (method !== undefined) {
    if (typeof method !== 'string') return 'its method is not a string';
    if (method !== CALL && loosely(method) === CALL) return `its method ${quote(method)} is not "${CALL}"`;
    if ('result' in message || 'error' in message) return 'it is both a request and a response';
  }
  return lookalikeFault(message, ENVELOPE_MEMBERS, quote);
}

function callFault({ id, params }: Message, quote: Quote): string | undefined {
  if (!isRequestId(id)) return `it is a ${CALL} without an id, so its result could not be recorded`;
  if (!isObject(params) || typeof params.name !== 'string' || params.name === '') return 'it names no tool';
  // A server that tidies names would run another tool than the one that the policy judged.
  if (/^\s|\s$|[\p{Cc}\p{Cs}]/u.test(params.name)) {
    return `the tool name ${quote(params.name)} has a control character, or white space around it`;
  }
  return lookalikeFault(params, CALL_MEMBERS, quote);
}

function lookalikeFault(object: Message, members: readonly string[], quote: Quote): string | undefined {
  const loose = members.map(loosely);
  const lookalike = Object.keys(object).find(
    (name) => name === '__proto__' || (!members.includes(name) && loose.includes(loosely(name))),
  );
  return lookalike && `some parsers would take its member ${quote(lookalike)} for another`;
}

/** As the most lenient parser reads a name: Go's folds case, "ſ" included, and C's stops at NUL. */
function loosely(name: string): string {
  return name.split('\0', 1)[0]!.trim().toUpperCase().toLowerCase();
}

export function isObject(value: unknown): value is Message {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isRequestId(value: unknown): value is RequestId {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
}

export function isRequest(message: Message): message is Message & { readonly id: RequestId } {
  return message.method !== undefined && isRequestId(message.id);
}

/** A member of what may not be an object. */
export function memberOf(value: unknown, name: string): unknown {
  return isObject(value) ? value[name] : undefined;
}

export function rpcError(cause: string, code: number = RpcCode.internalError): Answer {
  return { error: { code, message: `holdfast: ${cause}` } };
}

export function toolError(text: string): Message {
  return { content: [{ type: 'text', text }], isError: true };
}

/** JSON-RPC allows only one of the two, but some servers write the other as null. */
export function answerOf({ result = null, error = null }: Message): Answer {
  return error === null ? { result } : { error };
}

export function response(id: RequestId | null, answer: Answer): Message {
  return { jsonrpc: '2.0', id, ...answer };
}

export function formatLine(value: Message | readonly Message[]): string {
  return `${formatWireJson(value)}\n`;
}
