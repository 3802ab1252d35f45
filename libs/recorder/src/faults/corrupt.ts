import { isJsonObject, type Json } from '#bundle';

/** Cogitator's corruption: a copy of `value` with one small change, at a place that `mask` chooses. */
export function corrupt(value: Json, mask: bigint): Json {
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'string') return corruptText(value, mask);
  if (typeof value === 'number' || typeof value === 'bigint') {
    const changed = BigInt(value) ^ (mask & 0xffn);
    return Number.isSafeInteger(Number(changed)) ? Number(changed) : changed;
  }
  if (Array.isArray(value) && value.length > 0) {
    const at = choose(mask, value.length);
    return value.with(at, corrupt(value[at]!, rotateLeft(mask, 13n)));
  }
  if (!isJsonObject(value)) return value;
  // By UTF-8 bytes, which is not the order of canonical JSON.
  const names = Object.keys(value).map((name) => Buffer.from(name));
  if (names.length === 0) return value;
  const name = names.sort((a, b) => a.compare(b))[choose(mask, names.length)]!.toString();
  return { ...value, [name]: corrupt(value[name]!, rotateLeft(mask, 7n)) };
}

function corruptText(text: string, mask: bigint): string {
  let ascii = 0;
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) < 0x80) ascii++;
  if (ascii === 0) return text;
  let at = -1;
  for (let left = choose(mask, ascii); left >= 0;) if (text.charCodeAt(++at) < 0x80) left--;
  return text.slice(0, at) + String.fromCharCode(text.charCodeAt(at) ^ 1) + text.slice(at + 1);
}

const choose = (mask: bigint, count: number): number => Number(mask % BigInt(count));

const rotateLeft = (mask: bigint, bits: bigint): bigint =>
  BigInt.asUintN(64, (mask << bits) | (mask >> (64n - bits)));
