// What encoding and decoding agree on. Bundles keep these spellings for ever.
import type { Json, JsonObject } from '#bundle';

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
  | 'object';

export function tagged(tag: Tag, content: Json): JsonObject {
  return { [TAG_PREFIX + tag]: content };
}

export function looksTagged(names: readonly string[]): boolean {
  return names.length === 1 && names[0]!.startsWith(TAG_PREFIX);
}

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
