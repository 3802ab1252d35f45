import { isDeepStrictEqual, types } from 'node:util';
import {
  formatJsonPath,
  MAX_FILE_BYTES,
  MAX_INTEGER,
  MAX_JSON_DEPTH,
  MIN_INTEGER,
  type Json,
  type JsonObject,
} from '#bundle';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';
import { looksTagged, setMember, spellDate, spellNumber, TAG_PREFIX, tagged, type Tag } from './tags.js';

/** Arguments in the trace and outputs in the transcript both lie inside four arrays and objects. */
export const MAX_VALUE_DEPTH = MAX_JSON_DEPTH - 4;
/** Shared references are written out each time, so a small value in memory can be endless in a file. */
const MAX_VALUE_PARTS = 4_000_000;
/** Of strings, names and base64 together. No file of a bundle holds more. */
const MAX_VALUE_CHARACTERS = MAX_FILE_BYTES;

const TEXT_PREFIX = `${TAG_PREFIX}text:`;
const CONTROL = /[\0-\x1f]/;

/** A copy of `value` that a bundle can hold. It shares nothing with `value`. `name` starts the path in errors. */
export function encodeValue(value: unknown, name = 'value'): Json {
  return new Encoder(name).encode(value, 0);
}

/** For a thought, an action or a name, which must stay a string. */
export function encodeText(text: string): string {
  return text.isWellFormed() && !text.startsWith(TEXT_PREFIX) ? text : TEXT_PREFIX + JSON.stringify(text);
}

// In each method, `depth` counts the arrays and objects of the encoded form that lie around the value.
class Encoder {
  readonly #path: (string | number)[];
  readonly #ancestors: object[] = [];
  #parts = 1;
  #characters = 0;

  constructor(name: string) {
    this.#path = [name];
  }

  encode(value: unknown, depth: number): Json {
    switch (typeof value) {
      case 'string':
        this.#count(0, value.length);
        return value.isWellFormed() ? value : this.#tag('string', JSON.stringify(value), depth);
      case 'number':
        return Number.isSafeInteger(value) && !Object.is(value, -0)
          ? value
          : this.#tag('number', spellNumber(value), depth);
      case 'boolean':
        return value;
      case 'bigint':
        // A bare integer is read as a number where that is exact, and as a bigint only beyond.
        return value >= MIN_INTEGER && value <= MAX_INTEGER && !Number.isSafeInteger(Number(value))
          ? value
          : this.#tag('bigint', String(value), depth);
      case 'undefined':
        return this.#tag('undefined', null, depth);
      case 'object': {
        if (value === null) return null;
        if (this.#ancestors.includes(value)) this.#refuse('refers back to what holds it', 'break the cycle');
        this.#ancestors.push(value);
        const encoded = this.#byClass(value, depth);
        this.#ancestors.pop();
        return encoded;
      }
      default:
        this.#refuse(`is a ${typeof value}`, 'leave it out');
    }
  }

  #byClass(value: object, depth: number): Json {
    // By name and not by identity, since a test runner or a vm context has built-in classes of its own.
    const prototype = Object.getPrototypeOf(value) as object | null;
    const name = prototype === Object.prototype || prototype === null ? 'Object' : className(prototype);
    if (Object.getOwnPropertySymbols(value).some((key) => isEnumerable(value, key))) {
      this.#refuse('has a symbol as a key', 'leave that member out');
    }
    if (name === 'Object') return this.#object(value as Record<string, unknown>, depth);
    if (name === 'Array' && Array.isArray(value)) return this.#array(value, depth);
    if ((name === 'Uint8Array' || name === 'Buffer') && types.isUint8Array(value)) {
      this.#count(0, 4 * Math.ceil(value.length / 3));
      const bytes = Buffer.from(value);
      const base64 = bytes.toString('base64');
      // This finds named members without listing every index.
      if (!isDeepStrictEqual(value, Object.setPrototypeOf(bytes, prototype))) {
        this.#refuse('is bytes with named members', 'copy it with Buffer.from');
      }
      return this.#tag(name === 'Buffer' ? 'buffer' : 'bytes', base64, depth);
    }
    if (Object.keys(value).length === 0) {
      if (name === 'Date' && types.isDate(value)) return this.#tag('date', spellDate(value), depth);
      if (name === 'Set' && types.isSet(value)) return tagged('set', this.#array([...value], depth + 1));
      if (name === 'Map' && types.isMap(value)) return tagged('map', this.#array([...value], depth + 1));
    }
    this.#refuse(
      `is an instance of ${name ? quote(name) : 'a class'} that would not come back equal`,
      'turn it into plain data',
    );
  }

  #array(items: readonly unknown[], depth: number): Json[] {
    this.#open(depth);
    this.#count(items.length, 0);
    const names = Object.keys(items);
    if (names.length !== items.length || (items.length > 0 && names.at(-1) !== String(items.length - 1))) {
      this.#refuse('is an array with holes or named members', 'copy it with Array.from');
    }
    const copy: Json[] = [];
    for (let i = 0; i < items.length; i++) copy.push(this.#member(i, items[i], depth + 1));
    return copy;
  }

  #object(object: Record<string, unknown>, depth: number): JsonObject {
    const names = Object.keys(object);
    this.#count(
      names.length,
      names.reduce((sum, name) => sum + name.length, 0),
    );
    if (looksTagged(names) || names.some(isAwkwardName)) {
      this.#open(depth + 2);
      // Sorted, so that the order in which an object was built never reaches the root.
      const pairs = names
        .sort()
        .map((name) => [this.encode(name, depth + 3), this.#member(name, object[name], depth + 3)]);
      return tagged('object', pairs);
    }
    this.#open(depth);
    const copy: JsonObject = {};
    for (const name of names) setMember(copy, name, this.#member(name, object[name], depth + 1));
    return copy;
  }

  #member(key: string | number, value: unknown, depth: number): Json {
    this.#path.push(key);
    const encoded = this.encode(value, depth);
    this.#path.pop();
    return encoded;
  }

  #tag(tag: Tag, content: string | null, depth: number): JsonObject {
    this.#open(depth);
    return tagged(tag, content);
  }

  #open(depth: number): void {
    if (depth >= MAX_VALUE_DEPTH) this.#refuse(`nests more than ${MAX_VALUE_DEPTH} deep`, 'flatten it');
  }

  #count(parts: number, characters: number): void {
    this.#parts += parts;
    this.#characters += characters;
    if (this.#parts <= MAX_VALUE_PARTS && this.#characters <= MAX_VALUE_CHARACTERS) return;
    this.#path.length = 1;
    const limit =
      this.#parts > MAX_VALUE_PARTS ? `${MAX_VALUE_PARTS} parts` : `${MAX_VALUE_CHARACTERS} characters`;
    this.#refuse(`has more than ${limit}`, 'record a summary or a hash of it');
  }

  #refuse(problem: string, remedy: string): never {
    throw new RecorderError(
      'unrecordable_value',
      `${formatJsonPath(this.#path)} ${problem}, so it cannot be recorded; ${remedy}`,
    );
  }
}

const isAwkwardName = (name: string): boolean => CONTROL.test(name) || !name.isWellFormed();

const isEnumerable = (object: object, key: symbol): boolean =>
  Object.prototype.propertyIsEnumerable.call(object, key);

function className(prototype: object): string | undefined {
  const constructor: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof constructor === 'function' ? constructor.name : undefined;
}
