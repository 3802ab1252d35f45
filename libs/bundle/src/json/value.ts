import { quote } from '#tlog';

/** Integers are numbers where that is exact, and bigints beyond. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

export interface JsonObject {
  [name: string]: Json;
}

export type JsonPath = readonly (string | number)[];

export const MIN_INTEGER = -(2n ** 63n);
export const MAX_INTEGER = 2n ** 64n - 1n;

export function isJsonObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function equalJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => equalJson(item, b[i]));
  }
  if (isJsonObject(a) && isJsonObject(b)) {
    const names = Object.keys(a);
    return (
      names.length === Object.keys(b).length &&
      names.every((name) => Object.hasOwn(b, name) && equalJson(a[name], b[name]))
    );
  }
  if (typeof a === 'bigint' && typeof b === 'number') return Number.isInteger(b) && a === BigInt(b);
  return typeof a === 'number' && typeof b === 'bigint' && equalJson(b, a);
}

const SHOWN_PATH_PARTS = 12;

/** A path as `entries[3].outcome`, short and safe to print. */
export function formatJsonPath(path: JsonPath): string {
  const parts = path.slice(0, SHOWN_PATH_PARTS).map((part, i) => {
    if (typeof part === 'number') return `[${part}]`;
    return /^[A-Za-z_]\w{0,63}$/.test(part) ? `${i === 0 ? '' : '.'}${part}` : `[${quote(part)}]`;
  });
  return parts.join('') + (path.length > SHOWN_PATH_PARTS ? '…' : '');
}
