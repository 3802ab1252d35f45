import {
  isJsonObject,
  isPair,
  omitted,
  parseString,
  setMember,
  spellDate,
  spellNumber,
  storedString,
  tagged,
  tagOf,
  type Json,
  type JsonObject,
  type Tag,
} from '#bundle';
import { BUILT_INS, ERROR_CLASSES } from './built-ins.js';
import { NotRecorded } from './instance.js';
import { reviveError, reviveFunction, reviveInstance } from './revive.js';
import { SECRET_MARKER } from './secrets.js';

const UNREADABLE = Symbol('unreadable');
const LOST: readonly Tag[] = ['function', 'symbol', 'skipped', 'omitted'];

/**
 * A fresh copy of the value that was encoded, or the nearest to one that was described. A tag that cannot be read,
 * because a fault corrupted it or another program wrote it, comes back as the plain object that it is.
 */
export function decodeValue(json: Json): unknown {
  return decode(json, [], 0);
}

/** False if `decodeValue` can only come near to the original. An error's stack does not count. */
export function isExact(json: Json): boolean {
  if (typeof json === 'string') return !json.includes(SECRET_MARKER);
  if (Array.isArray(json)) return json.every(isExact);
  if (!isJsonObject(json)) return true;
  const [tag, content] = tagOf(json) ?? [];
  if (tag && LOST.includes(tag)) return false;
  if ((tag === 'bytes' || tag === 'buffer') && typeof content === 'string')
    return !Buffer.from(content, 'base64').includes(SECRET_MARKER);
  if (isJsonObject(content)) {
    const name = storedString(content.class) ?? '';
    if (tag === 'error' && !ERROR_CLASSES.has(name)) return false;
    if (tag === 'instance' && !(name === content.base && BUILT_INS.get(name)?.exact)) return false;
  }
  return Object.entries(json).every(isExact);
}

/** `holders` has, at each depth above this one, the object that is being made from the stored form there. */
function decode(json: Json, holders: unknown[], depth: number): unknown {
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) {
    const items: unknown[] = (holders[depth] = []);
    for (const item of json) items.push(decode(item, holders, depth + 1));
    return items;
  }
  const tag = tagOf(json);
  const value = tag ? untag(...tag, holders, depth) : UNREADABLE;
  if (value !== UNREADABLE) return value;
  const copy: Record<string, unknown> = (holders[depth] = {});
  for (const name of Object.keys(json)) setMember(copy, name, decode(json[name]!, holders, depth + 1));
  return copy;
}

// A tag is found unreadable before anything inside it is decoded; otherwise nested ones would take exponential time.
function untag(tag: Tag, content: Json, holders: unknown[], depth: number): unknown {
  if (tag === 'function')
    return storedString(content) === undefined ? UNREADABLE : reviveFunction(storedString(content)!);
  if (typeof content === 'string') return fromText(tag, content);
  if (Array.isArray(content)) return fromList(tag, content, holders, depth);
  if (isJsonObject(content)) return fromParts(tag, content, holders, depth);
  if (tag === 'cycle' && typeof content === 'number' && content > 0)
    return holders[depth - content] ?? UNREADABLE;
  if (content === null && tag === 'undefined') return undefined;
  if (content === null && tag === 'date') return new Date(NaN);
  return UNREADABLE;
}

function fromText(tag: Tag, text: string): unknown {
  switch (tag) {
    case 'number':
      return spellNumber(Number(text)) === text ? Number(text) : UNREADABLE;
    case 'bigint':
      return /^(?:0|-?[1-9]\d*)$/.test(text) ? BigInt(text) : UNREADABLE;
    case 'date':
      return spellDate(new Date(text)) === text ? new Date(text) : UNREADABLE;
    case 'bytes':
    case 'buffer': {
      const bytes = Buffer.from(text, 'base64');
      if (bytes.toString('base64') !== text) return UNREADABLE;
      return tag === 'buffer' ? bytes : new Uint8Array(bytes);
    }
    case 'skipped':
      return new NotRecorded(tagged(tag, text));
    case 'string':
      return parseString(text) ?? UNREADABLE;
    default:
      return UNREADABLE;
  }
}

function fromList(tag: Tag, items: Json[], holders: unknown[], depth: number): unknown {
  holders.length = depth;
  if (tag === 'set') {
    const set = (holders[depth] = new Set());
    for (const item of items) set.add(decode(item, holders, depth + 2));
    return set;
  }
  if (tag === 'map' && items.every(isPair)) {
    const map = (holders[depth] = new Map());
    for (const [key, value] of items)
      map.set(decode(key, holders, depth + 3), decode(value, holders, depth + 3));
    return map;
  }
  if (tag !== 'object' || !items.every(isPair) || items.some(([name]) => storedString(name) === undefined))
    return UNREADABLE;
  const object: Record<string, unknown> = (holders[depth] = {});
  for (const [name, value] of items)
    setMember(object, storedString(name)!, decode(value, holders, depth + 3));
  return object;
}

function fromParts(tag: Tag, parts: JsonObject, holders: unknown[], depth: number): unknown {
  const { bytes, sha256 } = parts;
  if (tag === 'omitted' && typeof bytes === 'number' && typeof sha256 === 'string')
    return new NotRecorded(omitted(bytes, sha256));
  if (tag === 'symbol') {
    const key = storedString(parts.for);
    return key === undefined ? Symbol(storedString(parts.description)) : Symbol.for(key);
  }
  const name = storedString(parts.class);
  if ((tag !== 'instance' && tag !== 'error') || name === undefined) return UNREADABLE;
  holders.length = depth;
  return (tag === 'error' ? reviveError : reviveInstance)({
    class: name,
    base: storedString(parts.base),
    has: (part) => parts[part] !== undefined,
    decode: (part) => (parts[part] === undefined ? undefined : decode(parts[part], holders, depth + 2)),
    register: (made) => void (holders[depth] = made),
  });
}
