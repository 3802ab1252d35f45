import { quote } from '#tlog';
import { BundleError } from '../errors.js';
import { MAX_JSON_DEPTH } from './parse.js';
import { MAX_INTEGER, MIN_INTEGER } from './value.js';

const NEEDS_CARE = /["\\\0-\x1f\ud800-\udfff]/;
const CONTROL = /[\0-\x1f]/;

/**
 * The one spelling that Cogitator hashes: no white space, members sorted by UTF-16 code unit, exact integers.
 * Undefined members are left out. Throws on whatever the strict parser would not read back.
 */
export function canonicalJson(value: unknown): string {
  return write(value, 1);
}

/** A value's canonical JSON, taken once, to stand in for it in records that are written several times. */
export class CanonicalText {
  constructor(readonly text: string) {}
}

export function canonicalString(text: string): string {
  if (isPlain(text)) return `"${text}"`;
  if (!text.isWellFormed()) refuse(`the string ${quote(text)} holds a lone surrogate`);
  return JSON.stringify(text);
}

// Sending every string through JSON.stringify would add 18% to checking a bundle.
function isPlain(text: string): boolean {
  return !NEEDS_CARE.test(text);
}

function write(value: unknown, depth: number): string {
  if (typeof value === 'string') return canonicalString(value);
  if (typeof value === 'object' && value !== null) {
    if (depth > MAX_JSON_DEPTH) refuse(`arrays and objects nest more than ${MAX_JSON_DEPTH} deep`);
    return Array.isArray(value)
      ? writeArray(value, depth)
      : writeObject(value as Record<string, unknown>, depth);
  }
  if (typeof value === 'number') {
    if (!Number.isSafeInteger(value)) refuse(`the number ${value} is not an exact integer`);
  } else if (typeof value === 'bigint') {
    if (value < MIN_INTEGER || value > MAX_INTEGER) refuse(`the integer ${value} is outside -2^63 to 2^64-1`);
  } else if (typeof value !== 'boolean' && value !== null) {
    refuse(`a value is of type ${typeof value}`);
  }
  return `${value}`;
}

function writeArray(array: unknown[], depth: number): string {
  let text = '[';
  for (let i = 0; i < array.length; i++) text += (i === 0 ? '' : ',') + write(array[i], depth + 1);
  return `${text}]`;
}

function writeObject(object: Record<string, unknown>, depth: number): string {
  const prototype = Object.getPrototypeOf(object) as object | null;
  if (object instanceof CanonicalText) return object.text;
  if (prototype !== Object.prototype && !isPlainPrototype(prototype))
    refuse('a value is an instance of a class');
  const names = Object.keys(object);
  if (!isSorted(names)) names.sort();
  let text = '';
  for (const name of names) {
    const value = object[name];
    if (value !== undefined) text += `${text === '' ? '' : ','}${writeName(name)}:${write(value, depth + 1)}`;
  }
  return `{${text}}`;
}

/** A test runner or a vm context has an `Object` of its own. */
function isPlainPrototype(prototype: object | null): boolean {
  if (prototype === null) return true;
  return Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf');
}

function writeName(name: string): string {
  if (isPlain(name)) return `"${name}"`;
  if (CONTROL.test(name)) refuse(`the member name ${quote(name)} holds a control character`);
  return canonicalString(name);
}

// Stored files are sorted already. Sorting them again would add 4% to checking a bundle.
function isSorted(names: string[]): boolean {
  for (let i = 1; i < names.length; i++) if (names[i - 1]! > names[i]!) return false;
  return true;
}

function refuse(problem: string): never {
  throw new BundleError('malformed_json', `${problem}, which canonical JSON cannot hold`);
}
