// The built-in classes whose content is not in their members: how to read it, and how to make one again.
import { types } from 'node:util';
import { inheritedValue } from './reflect.js';
import type { Secrets } from './secrets.js';

/* oxlint-disable typescript/no-explicit-any -- each entry takes its own class, and whatever a bundle holds for it */
export interface BuiltIn {
  /** Must not use anything up, as reading a stream would. */
  readonly read?: (value: any, secrets?: Secrets) => unknown;
  /** May throw, since a bundle can hold anything. Without it, or then, a stand-in is made. */
  readonly make?: (content: any) => object;
  /** For one that can hold itself: `make` gives it empty, and this fills it. */
  readonly fill?: (made: any, content: any) => void;
  /** Its own members are only indexes or inner workings, so they are left out. */
  readonly bare?: boolean;
  /** Whether what is made again equals the original. */
  readonly exact?: boolean;
}

const VIEWS = [
  Int8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  DataView,
] as (new (buffer: ArrayBuffer) => object)[];

const bufferOf = (bytes: Uint8Array): ArrayBuffer => Uint8Array.prototype.slice.call(bytes).buffer;
const pick =
  (...names: string[]) =>
  (value: any): unknown =>
    Object.fromEntries(names.map((name) => [name, value[name]]));
const boxed = ({ prototype }: { prototype: { valueOf(): unknown } }): BuiltIn => ({
  read: (value) => prototype.valueOf.call(value),
  make: (content) => Object(prototype.valueOf.call(content)),
  bare: true,
  exact: true,
});

export const BUILT_INS: ReadonlyMap<string, BuiltIn> = new Map(
  Object.entries<BuiltIn>({
    // With holes, its content is its length, and its items are members.
    Array: {
      read: (items: unknown[]) =>
        hasHoles(items) ? items.length : Array.from(Array.prototype.values.call(items)),
      make: () => [],
      fill: (made: unknown[], content) => {
        if (typeof content === 'number') made.length = content;
        else for (const item of content) made.push(item);
      },
    },
    Map: {
      read: entriesOf,
      make: () => new Map(),
      fill: (made: Map<unknown, unknown>, content) => {
        for (const [key, value] of content) made.set(key, value);
      },
    },
    Set: {
      read: itemsOf,
      make: () => new Set(),
      fill: (made: Set<unknown>, content) => {
        for (const item of content) made.add(item);
      },
    },
    Date: { read: (date) => new Date(Date.prototype.getTime.call(date)), make: (date) => new Date(date) },
    RegExp: {
      read: pick('source', 'flags'),
      make: ({ source, flags }) => new RegExp(source, flags),
      exact: true,
    },
    URL: { read: (url: URL) => url.href, make: (href) => new URL(href), exact: true },
    URLSearchParams: { read: String, make: (query) => new URLSearchParams(query), exact: true },
    ArrayBuffer: { read: (buffer) => new Uint8Array(buffer), make: bufferOf, exact: true },
    SharedArrayBuffer: { read: (buffer) => new Uint8Array(buffer) },
    Uint8Array: { read: bytesOf, make: (bytes) => new Uint8Array(bufferOf(bytes)), bare: true },
    Buffer: { read: bytesOf, make: (bytes) => Buffer.from(bufferOf(bytes)), bare: true },
    ...Object.fromEntries(
      VIEWS.map((View): [string, BuiltIn] => [
        View.name,
        { read: bytesOf, make: (bytes) => new View(bufferOf(bytes)), bare: true, exact: true },
      ]),
    ),
    ...Object.fromEntries([String, Number, Boolean, BigInt].map((box) => [box.name, boxed(box)])),
    Headers: { read: (headers) => Object.fromEntries(headers), make: (members) => new Headers(members) },
    Response: { read: pick('ok', 'status', 'statusText', 'url', 'headers') },
    Request: { read: pick('method', 'url') },
    Blob: { read: pick('size', 'type') },
    File: { read: pick('name', 'size', 'type') },
    AbortSignal: { make: () => new AbortController().signal, bare: true },
    Promise: { bare: true },
    // Sockets, streams, servers and connection pools. They hold credentials, and state that differs in every run.
    EventEmitter: { bare: true },
  }),
);
/* oxlint-enable typescript/no-explicit-any */

export const ERROR_CLASSES: ReadonlyMap<string, () => Error> = new Map([
  ...[Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map(
    (Class): [string, () => Error] => [Class.name, () => new Class()],
  ),
  ['AggregateError', () => new AggregateError([])],
  ['DOMException', () => new DOMException()],
]);

/** A name alone does not tell: a program may have a class `Request` or `Map` of its own. */
export function builtInOf(
  value: object,
  chain: readonly object[],
  classes: readonly string[],
): string | undefined {
  if (Array.isArray(value)) return 'Array';
  if (types.isMap(value)) return 'Map';
  if (types.isSet(value)) return 'Set';
  const isNative =
    types.isDate(value) ||
    types.isRegExp(value) ||
    types.isBoxedPrimitive(value) ||
    ArrayBuffer.isView(value);
  // The last, since a subclass may have any name; but a Buffer is a Uint8Array.
  if (isNative) return Buffer.isBuffer(value) ? 'Buffer' : classes.findLast((name) => BUILT_INS.has(name));
  const has = (name: string): boolean => typeof inheritedValue(chain, name) === 'function';
  if (has('emit') && has('removeListener')) return 'EventEmitter';
  return classes.find(
    (name) => BUILT_INS.has(name) && Object.prototype.toString.call(value) === `[object ${name}]`,
  );
}

/** The same memory, with no members. */
export function bytesOf({ buffer, byteLength, byteOffset }: ArrayBufferView): Uint8Array {
  // A buffer that was transferred takes no view.
  return byteLength === 0 ? new Uint8Array(0) : new Uint8Array(buffer, byteOffset, byteLength);
}

export function itemsOf(set: ReadonlySet<unknown>, secrets?: Secrets): unknown[] {
  const items = [...(Set.prototype.values.call(set) as Iterable<unknown>)];
  return secrets?.distinct(items) ?? items;
}

export function entriesOf(map: ReadonlyMap<unknown, unknown>, secrets?: Secrets): unknown[][] {
  const entries = [...(Map.prototype.entries.call(map) as Iterable<unknown[]>)];
  return secrets?.distinct(entries.map(([key]) => key)).map((key, i) => [key, entries[i]![1]]) ?? entries;
}

function hasHoles(items: readonly unknown[]): boolean {
  return items.length > 0 && Object.keys(items)[items.length - 1] !== String(items.length - 1);
}
