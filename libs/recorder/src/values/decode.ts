import type { Json } from '#bundle';
import { looksTagged, setMember, spellDate, spellNumber, TAG_PREFIX, type Tag } from './tags.js';

const UNREADABLE = Symbol('unreadable');

/**
 * A fresh copy of the value that was encoded. A tag that cannot be read, because a fault corrupted it or
 * another program wrote it, comes back as the plain object that it is.
 */
export function decodeValue(json: Json): unknown {
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map((item) => decodeValue(item));
  const names = Object.keys(json);
  const copy: Record<string, unknown> = {};
  for (const name of names) setMember(copy, name, decodeValue(json[name]!));
  if (!looksTagged(names)) return copy;
  const value = untag(names[0]!.slice(TAG_PREFIX.length) as Tag, copy[names[0]!]);
  return value === UNREADABLE ? copy : value;
}

function untag(tag: Tag, content: unknown): unknown {
  if (typeof content === 'string') return fromText(tag, content);
  if (Array.isArray(content)) return fromList(tag, content);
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
    case 'string':
      try {
        return text.startsWith('"') ? JSON.parse(text) : UNREADABLE;
      } catch {
        return UNREADABLE;
      }
    default:
      return UNREADABLE;
  }
}

function fromList(tag: Tag, items: unknown[]): unknown {
  if (tag === 'set') return new Set(items);
  if (!items.every(isPair)) return UNREADABLE;
  if (tag === 'map') return new Map(items);
  const named = tag === 'object' && items.every(([name]) => typeof name === 'string');
  return named ? Object.fromEntries(items) : UNREADABLE;
}

const isPair = (item: unknown): item is [unknown, unknown] => Array.isArray(item) && item.length === 2;
