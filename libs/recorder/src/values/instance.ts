// What is recorded of an object that is not plain data, and the nearest object that can be made from that.
import { types } from 'node:util';
import { skipped, type JsonObject } from '#bundle';
import { BUILT_INS, builtInOf, ERROR_CLASSES } from './built-ins.js';
import {
  className,
  enumerableSymbols,
  inheritedValue,
  isEnumerable,
  isPlainObject,
  ownValue,
  prototypeChain,
} from './reflect.js';
import type { Secrets } from './secrets.js';

/** Stands for a value of which only this tag was recorded. */
export class NotRecorded {
  constructor(readonly description: JsonObject) {}
}

/** The members of an `instance` or `error` tag, before they are encoded or after they are decoded. */
export interface Parts {
  class: string;
  /** The built-in class that it is or extends. */
  base?: string;
  /** What that class holds. */
  value?: unknown;
  /** What its `toJSON` gave. */
  json?: unknown;
  data?: unknown;
  symbols?: unknown;
  name?: unknown;
  message?: unknown;
  code?: unknown;
  cause?: unknown;
  errors?: unknown;
  /** Which of those five show in `JSON.stringify`. */
  enumerable?: unknown;
}

export const ERROR_MEMBERS = ['name', 'message', 'code', 'cause', 'errors'] as const;
/** A stack holds paths, so with it the root would differ between machines. */
const NOT_ERROR_DATA: readonly string[] = [...ERROR_MEMBERS, 'stack', 'toJSON'];

/** What each object that was made for a replay cannot show by itself, so that it is described as its original was. */
export const revived = new WeakMap<object, Pick<Parts, 'class' | 'base' | 'value'>>();

export function partsOf(value: object, secrets?: Secrets): ['instance' | 'error', Parts] {
  const chain = prototypeChain(value);
  const classes = chain.slice(1).map(className);
  const known = revived.get(value);
  const name = known?.class ?? classes[0] ?? 'Object';
  if (!known && (types.isNativeError(value) || (classes.includes('Error') && 'message' in value))) {
    const base = classes.findLast((other) => other !== 'Error' && ERROR_CLASSES.has(other)) ?? 'Error';
    return ['error', { class: name, ...(base !== name && { base }), ...errorParts(value) }];
  }
  if (value === process.env) return ['instance', { class: name }];

  const base = known ? known.base : builtInOf(value, chain, classes);
  const builtIn = base === undefined ? undefined : BUILT_INS.get(base);
  const toJSON = inheritedValue(chain, 'toJSON');
  if (typeof toJSON === 'function' && (!builtIn || builtIn.fill)) {
    const json = attempt(() => withoutToJSON(toJSON.call(value, ''), value));
    // A class that says what to show of itself may be hiding the rest for a reason.
    if (json !== value) return ['instance', { class: name, json }];
  }
  const parts: Parts = { class: name, ...(base !== undefined && { base }) };
  if (known && 'value' in known) parts.value = known.value;
  else if (builtIn?.read) parts.value = attempt(() => builtIn.read!(value, secrets));
  if (builtIn?.bare) return ['instance', parts];
  const items = base === 'Array' && Array.isArray(parts.value) ? parts.value.length : 0;
  const keys = Object.keys(value).filter(
    (key, i) => i >= items && !(key === 'toJSON' && typeof toJSON === 'function'),
  );
  return ['instance', { ...parts, ...members(value, keys, name === 'Object') }];
}

function errorParts(error: object): Omit<Parts, 'class'> {
  const parts: Omit<Parts, 'class'> = {};
  for (const key of ERROR_MEMBERS) {
    // These are read even if they are getters, as they are in a DOMException.
    const member = attempt(() => (error as Record<string, unknown>)[key]);
    if (member !== undefined) parts[key] = member;
  }
  const enumerable = ERROR_MEMBERS.filter((key) => key in parts && isEnumerable(error, key));
  const keys = Object.keys(error).filter((key) => !NOT_ERROR_DATA.includes(key));
  return { ...parts, ...(enumerable.length > 0 && { enumerable }), ...members(error, keys, false) };
}

function members(object: object, keys: string[], isPlain: boolean): Pick<Parts, 'data' | 'symbols'> {
  const read = (key: string | symbol): unknown => {
    if (isPlain) return attempt(() => (object as Record<string | symbol, unknown>)[key]);
    // In an SDK's class, a getter may open a connection or start to read a stream.
    const member = Object.getOwnPropertyDescriptor(object, key);
    return member?.get ? new NotRecorded(skipped('getter')) : member?.value;
  };
  // An instance keeps its inner workings under symbols, but also the flags by which a library knows its own classes.
  const isFlag = (key: symbol): boolean => Symbol.keyFor(key) !== undefined && ownValue(object, key) === true;
  const symbols = enumerableSymbols(object)
    .filter((key) => (isPlain ? typeof ownValue(object, key) !== 'function' : isFlag(key)))
    .map((key) => [key, read(key)]);
  return {
    ...(keys.length > 0 && { data: Object.fromEntries(keys.map((key) => [key, read(key)])) }),
    ...(symbols.length > 0 && { symbols }),
  };
}

/** `{ ...this }` copies a `toJSON` too, which `JSON.stringify` would not call again. */
function withoutToJSON(json: unknown, owner: object): unknown {
  if (json === owner || !isPlainObject(json) || typeof ownValue(json, 'toJSON') !== 'function') return json;
  const { toJSON: _, ...rest } = json;
  return rest;
}

function attempt(read: () => unknown): unknown {
  try {
    return read();
  } catch {
    return new NotRecorded(skipped('unreadable'));
  }
}
