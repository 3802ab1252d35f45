// A call's arguments as a condition sees them.
import { types } from 'node:util';
import { celList, celMap, celType, isCelMap, type CelInput, type CelValue } from '@bufbuild/cel';
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { isJsonObject, tagOf, type Json, type JsonObject } from '#bundle';
import { decodeValue } from '../../values/decode.js';
import { originals } from '../../values/describe.js';
import { otherMembers } from '../../values/reflect.js';
import { SECRET_MARKER } from '../../values/secrets.js';
import { HIDDEN_MEMBER, type JudgedCall } from '../condition.js';
import { fail, noteWithheld, spend } from './evaluation.js';

// Each stands in for a value that no operator may use. The rest of the arguments can still be read.
const WITHHELD = celMap(new Map());
const UNREADABLE = celMap(new Map());

/** The members that a tool could read of an object, but that its stored form lacks. */
const hiddenIn = new WeakMap<object, readonly string[] | 'any'>();

const LARGEST_WHOLE = BigInt(Number.MAX_VALUE);

/** Every operand and result passes through here. */
export function usable<Value extends CelInput>(value: Value): Value {
  if (value === WITHHELD) {
    noteWithheld();
    fail('it needs a value that is not stored');
  }
  if (value === UNREADABLE) fail('a value is not plain data');
  // In CEL it is neither above nor below a limit, and so would pass either guard.
  if (Number.isNaN(value)) fail('a number is NaN');
  if (typeof value === 'bigint' && (value > LARGEST_WHOLE || value < -LARGEST_WHOLE))
    fail('a number is too large');
  return value;
}

/** For a value that is handed on unused, as the items of a loop are. */
export function noteIfWithheld(value: CelValue): void {
  if (value === WITHHELD) noteWithheld();
}

/** Call it before concluding that `within` lacks the member `name`, or with no name, that it has no more members. */
export function requireNotHidden(within: object, name?: string): void {
  const hidden = hiddenIn.get(within);
  if (!hidden) return;
  spend(hidden.length);
  if (hidden !== 'any' && name !== undefined && !hidden.includes(name)) return;
  noteWithheld();
  fail(HIDDEN_MEMBER);
}

/** The name of a value's type, with one name for all numbers. */
export function kindOf(value: CelValue): string {
  return kindOfType(celType(value).name);
}

export function kindOfType(name: string): string {
  return name === 'int' || name === 'uint' || name === 'double' ? 'number' : name;
}

/** Undefined if the arguments as a whole are not stored. */
export function argumentsOf({ args, isRecorded }: JudgedCall): CelInput | undefined {
  const stored = args();
  const converted = isUndefined(stored) ? celMap(new Map()) : convert(stored, isRecorded);
  return converted === WITHHELD ? undefined : converted;
}

/** In a recorded call, a secret's marker stands for a secret, and is not just text. */
function convert(json: Json, isRecorded: boolean): CelInput {
  if (Array.isArray(json)) return celList(json.map((item) => convert(item, isRecorded)));
  if (!isJsonObject(json)) return convertScalar(json, isRecorded);
  const [tag, content] = tagOf(json) ?? [];
  switch (tag) {
    case undefined:
      return noteHidden(convertEntries(Object.entries(json), isRecorded), originals.get(json));
    case 'map':
    case 'object':
      return Array.isArray(content) && content.every(isPair)
        ? noteHidden(convertEntries(content, isRecorded), tag === 'map' ? undefined : originals.get(json))
        : UNREADABLE;
    case 'set':
      return Array.isArray(content) ? convert(content, isRecorded) : UNREADABLE;
    case 'undefined':
    case 'number':
    case 'bigint':
    case 'string':
    case 'bytes':
    case 'buffer':
    case 'date':
      return convertScalar(decodeValue(json), isRecorded);
    case 'instance':
      return isJsonObject(content)
        ? noteHidden(convertInstance(content, isRecorded), originals.get(json) ?? 'unknown')
        : UNREADABLE;
    case 'error':
    case 'function':
    case 'symbol':
    case 'cycle':
      return UNREADABLE;
    default:
      return WITHHELD;
  }
}

function convertScalar(value: unknown, isRecorded: boolean): CelInput {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean' || typeof value === 'bigint') return value;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === 'string') return isRecorded && value.includes(SECRET_MARKER) ? WITHHELD : value;
  if (types.isUint8Array(value))
    return isRecorded && Buffer.from(value).includes(SECRET_MARKER) ? WITHHELD : new Uint8Array(value);
  return types.isDate(value) && !Number.isNaN(value.getTime()) ? timestampFromDate(value) : UNREADABLE;
}

/** Always a Map, so that no name, be it `__proto__`, `constructor` or `$typeName`, means anything to the library. */
function convertEntries(entries: readonly [Json, Json][], isRecorded: boolean): CelInput {
  const map = new Map<string | bigint | boolean, CelInput>();
  for (const [name, member] of entries) {
    const key = convert(name, isRecorded);
    if (key === WITHHELD) return WITHHELD;
    if (typeof key === 'object' || typeof key === 'number' || map.has(key)) return UNREADABLE;
    if (!isUndefined(member)) map.set(key, convert(member, isRecorded));
  }
  return celMap(map);
}

function convertInstance({ json, base, value, data }: JsonObject, isRecorded: boolean): CelInput {
  if (json !== undefined) return convert(json, isRecorded);
  if (base === undefined) return data === undefined ? UNREADABLE : convert(data, isRecorded);
  return base === 'URL' && value !== undefined ? convert(value, isRecorded) : UNREADABLE;
}

/** A bundle does not say what else an instance had. */
function noteHidden(converted: CelInput, original: object | 'unknown' | undefined): CelInput {
  if (!original || !converted || typeof converted !== 'object') return converted;
  const shown = new Set(isCelMap(converted) ? converted.keys() : []);
  const hidden = original === 'unknown' ? 'any' : otherMembers(original, shown);
  if (hidden.length > 0) hiddenIn.set(converted, hidden);
  return converted;
}

const isUndefined = (json: Json): boolean => isJsonObject(json) && tagOf(json)?.[0] === 'undefined';
const isPair = (json: Json): json is [Json, Json] => Array.isArray(json) && json.length === 2;
