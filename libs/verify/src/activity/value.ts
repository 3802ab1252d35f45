// A stored value as a reader sees it: every tag of docs/reference/values.md, in six shapes.
import {
  BundleError,
  isJsonObject,
  isPair,
  parseStrictJson,
  parseString,
  spellDate,
  spellNumber,
  storedString,
  TAG_PREFIX,
  tagOf,
  type Json,
  type JsonObject,
} from '#bundle';
import { fromBase64 } from '#tlog';

export type Value =
  /** The run's own text. */
  | string
  /** A number, a date, or a word such as `null`. Its `text` is safe to print. */
  | { readonly kind: 'literal'; readonly text: string }
  | { readonly kind: 'bytes'; readonly bytes: Uint8Array; readonly base64: string }
  | { readonly kind: 'list'; readonly items: readonly Value[] }
  | { readonly kind: 'record'; readonly members: readonly Member[] }
  | Described;

export type Member = readonly [name: string, value: Value];

/** What is not plain data. `what` is in our own words, and `name`, such as a class's, is the run's. */
interface Described {
  readonly kind: 'described';
  readonly what: string;
  readonly name?: string;
  readonly value?: Value;
}

/** The `what` of a list of a generator's chunks. */
export const CHUNKS = 'stream';

const TEXT_PREFIX = `${TAG_PREFIX}text:`;
const FAILURE_TAG = `${TAG_PREFIX}failure`;
const SKIPPED = new Map([
  ['depth', 'it is nested too deeply'],
  ['getter', 'it is a getter'],
  ['unreadable', 'reading it threw'],
  ['repeat', 'it repeats an earlier part'],
  ['size', 'it is too large'],
  ['redaction', 'the redaction hook failed on it'],
]);

const literal = (text: string): Value => ({ kind: 'literal', text });
const described = (what: string, value?: Value, name?: string): Value => ({
  kind: 'described',
  what,
  name,
  value,
});

/** A tag that cannot be read, as after a fault, stays the plain object that it is. */
export function readValue(json: Json): Value {
  return read(json, true);
}

/** The value of a text that is a JSON array or object. No tag counts there, since anyone can write one. */
export function readJsonText(text: string): Value | undefined {
  const json =
    /^\s*[[{]/.test(text) && /[\]}]/.test(text.trimEnd().slice(-1)) ? parseJson(text, true) : undefined;
  return json === undefined ? undefined : read(json, false);
}

/** Undefined for what is not JSON, or has a member twice. */
export function parseJson(text: string, fractions = false): Json | undefined {
  try {
    return parseStrictJson(text, { fractions });
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}

/** What a thought, action, name or message was before it was stored. */
export function storedText(stored: string): string {
  return stored.startsWith(TEXT_PREFIX) ? (parseString(stored.slice(TEXT_PREFIX.length)) ?? stored) : stored;
}

/** An error's message is text or, if it holds what was thrown, a value with the tag `failure`. */
export function storedMessage(stored: string): Json {
  const parts = stored.startsWith(`${FAILURE_TAG}:`) && parseJson(stored.slice(FAILURE_TAG.length + 1));
  return isJsonObject(parts) ? { [FAILURE_TAG]: parts } : storedText(stored);
}

function read(json: Json, hasTags: boolean): Value {
  if (typeof json === 'string') return json;
  if (typeof json !== 'object' || json === null)
    return literal(typeof json === 'number' ? spellNumber(json) : String(json));
  if (Array.isArray(json)) return { kind: 'list', items: json.map((item) => read(item, hasTags)) };
  const tag = hasTags ? tagOf(json) : undefined;
  return (
    (tag && untag(...tag)) ?? {
      kind: 'record',
      members: Object.keys(json).map((name) => [name, read(json[name]!, hasTags)]),
    }
  );
}

// A tag is found unreadable before anything inside it is read; otherwise nested ones would take exponential time.
function untag(tag: string, content: Json): Value | undefined {
  if (tag === 'function')
    return storedString(content) === undefined ? undefined : described(tag, undefined, storedString(content));
  if (typeof content === 'string') return fromText(tag, content);
  if (Array.isArray(content)) return fromList(tag, content);
  if (isJsonObject(content)) return fromParts(tag, content);
  if (tag === 'cycle' && typeof content === 'number') return described('a value that holds this one');
  if (content === null && tag === 'undefined') return literal('undefined');
  return content === null && tag === 'date' ? described('invalid date') : undefined;
}

function fromText(tag: string, text: string): Value | undefined {
  switch (tag) {
    case 'number':
      return spellNumber(Number(text)) === text ? literal(text) : undefined;
    case 'bigint':
      return /^-?\d+$/.test(text) ? literal(text) : undefined;
    case 'date':
      return spellDate(new Date(text)) === text ? literal(text) : undefined;
    case 'bytes':
    case 'buffer': {
      const bytes = fromBase64(text);
      return bytes && { kind: 'bytes', bytes, base64: text };
    }
    case 'string':
      return parseString(text);
    case 'skipped':
      return SKIPPED.has(text) ? described(`not recorded: ${SKIPPED.get(text)}`) : undefined;
    default:
      return undefined;
  }
}

function fromList(tag: string, items: Json[]): Value | undefined {
  if (tag === 'set') return described('set', readValue(items));
  if ((tag !== 'map' && tag !== 'object') || !items.every(isPair)) return undefined;
  if (items.some(([name]) => storedString(name) === undefined))
    return tag === 'map' ? described('map', readValue(items)) : undefined;
  const record = recordOf(items.map(([name, value]) => [storedString(name)!, readValue(value)]));
  return tag === 'map' ? described('map', record) : record;
}

function fromParts(tag: string, parts: JsonObject): Value | undefined {
  const { bytes, sha256, class: className, ...rest } = parts;
  const names = Object.keys(parts).sort().join();
  if (tag === 'omitted') {
    const isSound = names === 'bytes,sha256' && typeof bytes === 'number' && typeof sha256 === 'string';
    return isSound ? described('not recorded: it is too large', readValue(parts)) : undefined;
  }
  if (tag === 'symbol') {
    const name = storedString(parts[names]);
    return name === undefined && names !== '' ? undefined : described(tag, undefined, name);
  }
  if (tag === 'stream' || tag === 'failure') return fromEnding(tag, parts);
  const name = storedString(className);
  if ((tag !== 'instance' && tag !== 'error') || name === undefined || 'bytes' in parts || 'sha256' in parts)
    return undefined;
  return described(tag, fromInstance(name, rest), name);
}

/** Leaves out only what repeats the class's name, or serves a replay alone. */
function fromInstance(className: string, parts: JsonObject): Value | undefined {
  const isKept = (name: string): boolean =>
    name === 'enumerable'
      ? !isErrorMembers(parts[name]!)
      : !((name === 'base' || name === 'name') && parts[name] === className);
  const members = membersOf(parts, ['message', 'code']).filter(([name]) => isKept(name));
  const [first] = members;
  if (first === undefined) return undefined;
  const isWhole = members.length === 1 && ['value', 'json', 'data', 'message'].includes(first[0]);
  return isWhole ? first[1] : recordOf(members);
}

/** How a generator ended, or what was thrown. */
function fromEnding(tag: string, parts: JsonObject): Value {
  const members = membersOf(parts, ['message', 'thrown', 'chunks']).map(([name, value]): Member => [
    name,
    name === 'chunks' && Array.isArray(parts.chunks) ? described(CHUNKS, value) : value,
  ]);
  const [first] = members;
  const isWhole = members.length === 1 && first![0] === (tag === 'stream' ? 'chunks' : 'thrown');
  return isWhole ? first![1] : described(tag === 'stream' ? 'generator' : tag, recordOf(members));
}

function membersOf(parts: JsonObject, leading: readonly string[]): Member[] {
  const names = new Set([...leading.filter((name) => name in parts), ...Object.keys(parts)]);
  return [...names].map((name) => [name, readValue(parts[name]!)]);
}

const recordOf = (members: Member[]): Value => ({ kind: 'record', members });
const isErrorMembers = (names: Json): boolean =>
  Array.isArray(names) &&
  names.every((name) => typeof name === 'string' && /^(?:name|message|code|cause|errors)$/.test(name));
