// What encoding and decoding agree on. Bundles keep these spellings for ever.
import { isJsonObject, type Json, type JsonObject } from './json/value.js';

/** An object with one member, whose name starts with this, stands for a value that the format cannot hold. */
export const TAG_PREFIX = '$holdfast:';

export type Tag =
  | 'undefined'
  | 'number'
  | 'bigint'
  | 'string'
  | 'bytes'
  | 'buffer'
  | 'date'
  | 'map'
  | 'set'
  | 'object'
  // Only descriptions have the rest.
  | 'instance'
  | 'error'
  | 'function'
  | 'symbol'
  | 'cycle'
  | 'skipped'
  | 'omitted';

export type SkipReason = 'depth' | 'size' | 'repeat' | 'getter' | 'unreadable' | 'redaction';

export function tagged(tag: Tag, content: Json): JsonObject {
  return { [TAG_PREFIX + tag]: content };
}

export function skipped(reason: SkipReason): JsonObject {
  return tagged('skipped', reason);
}

/** Stands for a value that is too large to store. */
export function omitted(bytes: number, sha256: string): JsonObject {
  return tagged('omitted', { bytes, sha256 });
}

/** The tag that `json` has, if any, with what it holds. */
export function tagOf(json: JsonObject): [Tag, Json] | undefined {
  const names = Object.keys(json);
  return looksTagged(names) ? [names[0]!.slice(TAG_PREFIX.length) as Tag, json[names[0]!]!] : undefined;
}

export function looksTagged(names: readonly string[]): boolean {
  return names.length === 1 && names[0]!.startsWith(TAG_PREFIX);
}

/** The string that `json` stands for, if it is one. */
export function storedString(json: Json | undefined): string | undefined {
  if (!isJsonObject(json)) return typeof json === 'string' ? json : undefined;
  const [tag, content] = tagOf(json) ?? [];
  return tag === 'string' && typeof content === 'string' ? parseString(content) : undefined;
}

/** Undefined unless it is a string's JSON. Unlike the strict parser, this takes a lone surrogate. */
export function parseString(json: string): string | undefined {
  try {
    return json.startsWith('"') ? (JSON.parse(json) as string) : undefined;
  } catch {
    return undefined;
  }
}

/** An item of a tagged map or object. */
export const isPair = (item: Json): item is [Json, Json] => Array.isArray(item) && item.length === 2;

export function spellNumber(value: number): string {
  return Object.is(value, -0) ? '-0' : String(value);
}

export function spellDate(date: Date): string | null {
  return Number.isNaN(date.getTime()) ? null : date.toISOString();
}

export function setMember<T>(object: Record<string, T>, name: string, value: T): void {
  // Assigning to this one name would change the object's prototype.
  if (name === '__proto__') {
    Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
  } else {
    object[name] = value;
  }
}
