import { isDeepStrictEqual, types } from 'node:util';
import {
  formatJsonPath,
  looksTagged,
  MAX_FILE_BYTES,
  MAX_INTEGER,
  MAX_JSON_DEPTH,
  MIN_INTEGER,
  setMember,
  spellDate,
  spellNumber,
  TAG_PREFIX,
  tagged,
  type Json,
  type JsonObject,
  type Tag,
} from '#bundle';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';
import { bytesOf, entriesOf, itemsOf } from './built-ins.js';
import { className, enumerableSymbols } from './reflect.js';
import type { Secrets } from './secrets.js';

/** Arguments in the trace and outputs in the transcript both lie inside four arrays and objects. */
export const MAX_VALUE_DEPTH = MAX_JSON_DEPTH - 4;
/** Shared references are written out each time, so a small value in memory can be endless in a file. */
export const MAX_VALUE_PARTS = 4_000_000;
/** Of strings, names and base64 together. No file of a bundle holds more. */
const MAX_VALUE_CHARACTERS = MAX_FILE_BYTES;

const TEXT_PREFIX = `${TAG_PREFIX}text:`;
const CONTROL = /[\0-\x1f]/;

/** A copy of `value` that a bundle can hold. It shares nothing with `value`. `name` starts the path in errors. */
export function encodeValue(value: unknown, name = 'value', secrets?: Secrets): Json {
  return new Encoder(name, secrets).encode(value, 0);
}

/** For a thought, an action or a name, which must stay a string. */
export function encodeText(text: string): string {
  return text.isWellFormed() && !text.startsWith(TEXT_PREFIX) ? text : TEXT_PREFIX + JSON.stringify(text);
}

export function decodeText(stored: string): string {
  return stored.startsWith(TEXT_PREFIX) ? (JSON.parse(stored.slice(TEXT_PREFIX.length)) as string) : stored;
}

/**
 * The walk over a value. It refuses what it cannot store exactly; `Describer` overrides that.
 * In each method, `depth` counts the arrays and objects of the encoded form that lie around the value.
 */
export class Encoder {
  protected readonly ancestors: object[] = [];
  protected parts = 1;
  protected characters = 0;
  readonly #path: (string | number)[];

  constructor(
    name: string,
    protected readonly secrets?: Secrets,
  ) {
    this.#path = [name];
  }

  encode(value: unknown, depth: number): Json {
    switch (typeof value) {
      case 'string':
        return this.text(value, depth);
      case 'number':
        return Number.isSafeInteger(value) && !Object.is(value, -0)
          ? value
          : this.tag('number', spellNumber(value), depth);
      case 'boolean':
        return value;
      case 'bigint':
        // A bare integer is read as a number where that is exact, and as a bigint only beyond.
        return value >= MIN_INTEGER && value <= MAX_INTEGER && !Number.isSafeInteger(Number(value))
          ? value
          : this.tag('bigint', String(value), depth);
      case 'undefined':
        return this.tag('undefined', null, depth);
      case 'object':
        return value === null ? null : this.enter(value, depth);
      default:
        return this.inexact(value, depth, `is a ${typeof value}`, 'leave it out');
    }
  }

  protected enter(value: object, depth: number): Json {
    if (this.ancestors.includes(value)) this.#refuse('refers back to what holds it', 'break the cycle');
    this.ancestors.push(value);
    const encoded = this.byClass(value, depth);
    this.ancestors.pop();
    return encoded;
  }

  protected byClass(value: object, depth: number): Json {
    const prototype = Object.getPrototypeOf(value) as object | null;
    const name = className(prototype);
    if (enumerableSymbols(value).length > 0) {
      return this.inexact(value, depth, 'has a symbol as a key', 'leave that member out');
    }
    if (name === 'Object') return this.object(value, Object.keys(value), depth);
    if (name === 'Array' && Array.isArray(value)) {
      return this.#isDense(value)
        ? this.array(value, depth)
        : this.inexact(value, depth, 'is an array with holes or named members', 'copy it with Array.from');
    }
    if ((name === 'Uint8Array' || name === 'Buffer') && types.isUint8Array(value)) {
      // This finds named members without listing every index.
      return isDeepStrictEqual(value, Object.setPrototypeOf(bytesOf(value), prototype))
        ? this.bytes(name === 'Buffer' ? 'buffer' : 'bytes', value, depth)
        : this.inexact(value, depth, 'is bytes with named members', 'copy it with Buffer.from');
    }
    if (name === 'Date' && types.isDate(value) && isBare(value))
      return this.tag('date', spellDate(value), depth);
    if (name === 'Set' && types.isSet(value) && isBare(value))
      return tagged('set', this.array(itemsOf(value, this.secrets), depth + 1));
    if (name === 'Map' && types.isMap(value) && isBare(value))
      return tagged('map', this.pairs(entriesOf(value, this.secrets), depth + 1));
    const problem = `is an instance of ${name ? quote(name) : 'a class'} that would not come back equal`;
    return this.inexact(value, depth, problem, 'turn it into plain data');
  }

  #isDense(items: readonly unknown[]): boolean {
    const { length } = items;
    // Listing so many indexes would take seconds, and the array is too long to store in any case.
    if (length > MAX_VALUE_PARTS) return Math.floor(length / 2) in items;
    const names = Object.keys(items);
    return names.length === length && (length === 0 || names.at(-1) === String(length - 1));
  }

  protected array(items: readonly unknown[], depth: number): Json[] {
    const { length } = items;
    this.open(depth);
    this.count(length, 0);
    const copy: Json[] = [];
    for (let i = 0; i < length; i++) copy.push(this.member(items, i, i, depth + 1));
    return copy;
  }

  /** Each pair stays one, whatever becomes of what is in it. */
  protected pairs(pairs: readonly unknown[][], depth: number): Json[] {
    this.open(depth);
    this.count(pairs.length, 0);
    return pairs.map((pair, i) => {
      this.#path.push(i);
      const encoded = this.array(pair, depth + 1);
      this.#path.pop();
      return encoded;
    });
  }

  protected object(object: object, keys: string[], depth: number): JsonObject {
    const names = this.secrets?.distinct(keys) ?? keys;
    this.count(
      names.length,
      names.reduce((sum, name) => sum + name.length, 0),
    );
    if (looksTagged(names) || names.some(isAwkwardName)) {
      this.open(depth + 2);
      // Sorted, so that the order in which an object was built never reaches the root.
      const pairs = names
        .map((name, i) => [name, keys[i]!] as const)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([name, key]) => [this.label(name, depth + 3), this.member(object, key, name, depth + 3)]);
      return tagged('object', pairs);
    }
    this.open(depth);
    const copy: JsonObject = {};
    for (let i = 0; i < names.length; i++)
      setMember(copy, names[i]!, this.member(object, keys[i]!, names[i]!, depth + 1));
    return copy;
  }

  /** `name` is `key` with secrets replaced. */
  protected member(holder: object, key: string | number, name: string | number, depth: number): Json {
    this.#path.push(name);
    const encoded = this.encode((holder as Record<string, unknown>)[key], depth);
    this.#path.pop();
    return encoded;
  }

  /** A string that is a value. */
  protected text(text: string, depth: number): Json {
    return this.label(text, depth);
  }

  /** Any string: also the name of a member, a class or a function. */
  protected label(given: string, depth: number): Json {
    this.count(0, given.length);
    const text = this.secrets?.replace(given) ?? given;
    if (text !== given) this.count(0, text.length - given.length);
    return text.isWellFormed() ? text : this.tag('string', JSON.stringify(text), depth);
  }

  protected bytes(tag: 'bytes' | 'buffer', value: Uint8Array, depth: number): Json {
    this.count(0, base64Length(value));
    const bytes = Buffer.from(value);
    return this.tag(tag, (this.secrets?.replaceBytes(bytes) ?? bytes).toString('base64'), depth);
  }

  protected tag(tag: Tag, content: string | number | null, depth: number): JsonObject {
    this.open(depth);
    return tagged(tag, content);
  }

  protected open(depth: number): void {
    if (depth >= MAX_VALUE_DEPTH) this.#refuse(`nests more than ${MAX_VALUE_DEPTH} deep`, 'flatten it');
  }

  protected count(parts: number, characters: number): void {
    this.parts += parts;
    this.characters += characters;
    if (this.parts <= MAX_VALUE_PARTS && this.characters <= MAX_VALUE_CHARACTERS) return;
    this.#path.length = 1;
    const limit =
      this.parts > MAX_VALUE_PARTS ? `${MAX_VALUE_PARTS} parts` : `${MAX_VALUE_CHARACTERS} characters`;
    this.#refuse(`has more than ${limit}`, 'record a summary or a hash of it');
  }

  /** Takes what would not come back equal. */
  protected inexact(_value: unknown, _depth: number, problem: string, remedy: string): Json {
    this.#refuse(problem, remedy);
  }

  #refuse(problem: string, remedy: string): never {
    throw new RecorderError(
      'unrecordable_value',
      `${formatJsonPath(this.#path)} ${problem}, so it cannot be recorded; ${remedy}`,
    );
  }
}

export const base64Length = (bytes: Uint8Array): number => 4 * Math.ceil(bytes.length / 3);

const isAwkwardName = (name: string): boolean => CONTROL.test(name) || !name.isWellFormed();

const isBare = (value: object): boolean => Object.keys(value).length === 0;
