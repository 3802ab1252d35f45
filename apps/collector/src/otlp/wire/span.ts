// A span as it is stored: one spelling, whichever encoding it came in. What has its default value is left out.
import { withoutCredentials } from './credentials.js';
import { malformed, messageIn, messagesIn, type Message } from './message.js';

const MAX_ATTRIBUTE_DEPTH = 32;
const KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];
const STATUS_CODES = ['unset', 'ok', 'error'];
/** Bit 8 says that bit 9 is known, and bit 9 that the parent is in another process. */
const REMOTE_PARENT = 0x300;

export type Attributes = Record<string, unknown>;

interface WithAttributes {
  readonly attributes?: Attributes;
  readonly dropped_attributes_count?: number;
}

export interface SpanEvent extends WithAttributes {
  readonly name?: string;
  readonly time_unix_nano: string;
}

export interface Span extends WithAttributes {
  readonly trace_id: string;
  readonly span_id: string;
  readonly parent_span_id?: string;
  readonly name?: string;
  readonly kind?: string | number;
  readonly start_time_unix_nano: string;
  readonly end_time_unix_nano: string;
  readonly status?: { readonly code?: string | number; readonly message?: string };
  readonly events?: readonly SpanEvent[];
  readonly links?: readonly object[];
  readonly flags?: number;
  readonly trace_state?: string;
  readonly dropped_events_count?: number;
  readonly dropped_links_count?: number;
}

/** The process and the instrumentation that made a span. */
export interface Source {
  readonly resource: WithAttributes & { readonly schema_url?: string };
  readonly scope: WithAttributes & { name?: string; version?: string; schema_url?: string };
}

/** Throws the problem `invalid_request`, which quotes nothing of the span. */
export function readSpan(span: Message): Span {
  const status = messageIn(span.status, 'status');
  const code = enumIn(status, 'code', STATUS_CODES, 'STATUS_CODE_');
  const message = textIn(status, 'message');
  return {
    trace_id: idIn(span, 'traceId', 16) ?? noId('traceId'),
    span_id: idIn(span, 'spanId', 8) ?? noId('spanId'),
    parent_span_id: idIn(span, 'parentSpanId', 8),
    name: textIn(span, 'name'),
    kind: enumIn(span, 'kind', KINDS, 'SPAN_KIND_'),
    start_time_unix_nano: timeIn(span, 'startTimeUnixNano'),
    end_time_unix_nano: timeIn(span, 'endTimeUnixNano'),
    status: (code ?? message) === undefined ? undefined : { code, message },
    ...attributesOf(span),
    events: unlessEmpty(messagesIn(span, 'events').map(readEvent)),
    links: unlessEmpty(messagesIn(span, 'links').map(readLink)),
    flags: countIn(span, 'flags'),
    trace_state: textIn(span, 'traceState'),
    dropped_events_count: countIn(span, 'droppedEventsCount'),
    dropped_links_count: countIn(span, 'droppedLinksCount'),
  };
}

export function readResource(resourceSpans: Message): Source['resource'] {
  const resource = messageIn(resourceSpans.resource, 'resource');
  return { ...attributesOf(resource), schema_url: textIn(resourceSpans, 'schemaUrl') };
}

export function readScope(scopeSpans: Message): Source['scope'] {
  const scope = messageIn(scopeSpans.scope, 'scope');
  return {
    name: textIn(scope, 'name'),
    version: textIn(scope, 'version'),
    ...attributesOf(scope),
    schema_url: textIn(scopeSpans, 'schemaUrl'),
  };
}

export function hasRemoteParent({ flags = 0 }: Span): boolean {
  return (flags & REMOTE_PARENT) === REMOTE_PARENT;
}

function readEvent(event: Message): SpanEvent {
  return {
    name: textIn(event, 'name'),
    time_unix_nano: timeIn(event, 'timeUnixNano'),
    ...attributesOf(event),
  };
}

function readLink(link: Message): object {
  return {
    trace_id: idIn(link, 'traceId', 16),
    span_id: idIn(link, 'spanId', 8),
    ...attributesOf(link),
    flags: countIn(link, 'flags'),
    trace_state: textIn(link, 'traceState'),
  };
}

function attributesOf(holder: Message): WithAttributes {
  const pairs = unlessEmpty(messagesIn(holder, 'attributes'));
  return {
    attributes: pairs && readPairs(pairs, 0),
    dropped_attributes_count: countIn(holder, 'droppedAttributesCount'),
  };
}

/** Sorted, since exporters promise no order. A key must come once; one that comes again is kept as `key#2`. */
function readPairs(pairs: readonly Message[], depth: number): Attributes {
  const entries = pairs.map((pair): [string, unknown] => {
    const key = textIn(pair, 'key') ?? '';
    return [key, withoutCredentials(key, readValue(pair.value, depth))];
  });
  entries.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
  const keys = new Set(entries.map(([key]) => key));
  let [previous, count]: [string | undefined, number] = [undefined, 1];
  for (const entry of entries) {
    if (entry[0] !== previous) [previous, count] = [entry[0], 1];
    else while (keys.has(entry[0])) entry[0] = `${previous}#${++count}`;
  }
  return Object.fromEntries(entries);
}

/** What JSON has no value for keeps OTLP's own spelling, such as `{"bytesValue":"AQI="}`. */
function readValue(given: unknown, depth: number): unknown {
  if (depth > MAX_ATTRIBUTE_DEPTH)
    throw malformed(`an attribute nests more than ${MAX_ATTRIBUTE_DEPTH} deep`);
  const any = messageIn(given, 'value');
  const has = (name: string): boolean => any[name] !== undefined && any[name] !== null;
  if (has('stringValue')) return textIn(any, 'stringValue') ?? '';
  if (has('intValue')) {
    const integer = integerIn(any, 'intValue', -(2n ** 63n), 2n ** 63n);
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
  }
  if (has('doubleValue')) return readDouble(any.doubleValue);
  if (has('boolValue')) {
    if (typeof any.boolValue !== 'boolean') throw malformed('boolValue must be true or false');
    return any.boolValue;
  }
  if (has('arrayValue'))
    return messagesIn(messageIn(any.arrayValue, 'arrayValue'), 'values').map((item) =>
      readValue(item, depth + 1),
    );
  if (has('kvlistValue'))
    return readPairs(messagesIn(messageIn(any.kvlistValue, 'kvlistValue'), 'values'), depth + 1);
  if (!has('bytesValue')) return null;
  const base64 = textIn(any, 'bytesValue') ?? '';
  if (/[^\w+/=-]/.test(base64)) throw malformed('bytesValue must be base64');
  return { bytesValue: Buffer.from(base64, 'base64').toString('base64') };
}

function readDouble(given: unknown): unknown {
  const isNumeric =
    typeof given === 'string' ? given.trim() !== '' : ['number', 'bigint'].includes(typeof given);
  const double = isNumeric ? Number(given) : NaN;
  if (Number.isNaN(double) && !Object.is(given, NaN) && given !== 'NaN')
    throw malformed('doubleValue must be a number');
  return Number.isFinite(double) ? double : { doubleValue: String(double) };
}

function textIn(holder: Message, name: string): string | undefined {
  const text = holder[name] ?? '';
  if (typeof text !== 'string') throw malformed(`${name} must be a string`);
  return text || undefined;
}

/** All zeros mean none. */
function idIn(holder: Message, name: string, bytes: number): string | undefined {
  const id = textIn(holder, name);
  if (id === undefined) return undefined;
  if (id.length !== 2 * bytes || /[^\da-f]/i.test(id))
    throw malformed(
      `${name} must have ${bytes} bytes, which in JSON are ${2 * bytes} hex digits, not base64`,
    );
  return /[^0]/.test(id) ? id.toLowerCase() : undefined;
}

function noId(name: string): never {
  throw malformed(`${name} is missing or all zeros`);
}

function integerIn(holder: Message, name: string, least: bigint, beyond: bigint): bigint {
  const given = holder[name] ?? 0;
  const isWhole =
    typeof given === 'string'
      ? /^-?\d{1,20}$/.test(given)
      : typeof given === 'bigint' || Number.isInteger(given);
  const integer = isWhole ? BigInt(given as string | number | bigint) : beyond;
  if (integer >= least && integer < beyond) return integer;
  throw malformed(`${name} must be a whole number from ${least} to ${beyond - 1n}`);
}

function timeIn(holder: Message, name: string): string {
  return String(integerIn(holder, name, 0n, 2n ** 64n));
}

function countIn(holder: Message, name: string): number | undefined {
  return holder[name] === undefined ? undefined : Number(integerIn(holder, name, 0n, 2n ** 32n)) || undefined;
}

/** OTLP forbids an enum's name in JSON, but protobuf's own printers write it, and it can mean nothing else. */
function enumIn(holder: Message, name: string, names: string[], prefix: string): string | number | undefined {
  const given = holder[name];
  const named = typeof given === 'string' ? names.indexOf(given.replace(prefix, '').toLowerCase()) : -1;
  const number = named < 0 ? countIn(holder, name) : named;
  return number ? (names[number] ?? number) : undefined;
}

function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length === 0 ? undefined : items;
}
