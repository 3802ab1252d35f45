// Looks at an object without running its getters. Classes go by name and not by identity, since a test runner or a
// vm context has built-in classes of its own.
import { types } from 'node:util';

/** Bounds a walk up the prototypes, which a Proxy can make endless. */
const MAX_PROTOTYPES = 64;

/** The class whose instances have this prototype; empty if it has no name. */
export function className(prototype: object | null): string {
  if (prototype === Object.prototype || prototype === null) return 'Object';
  const constructor = ownValue(prototype, 'constructor');
  return typeof constructor === 'function' ? functionName(constructor) : '';
}

export function functionName(fn: object): string {
  const name = ownValue(fn, 'name');
  return typeof name === 'string' ? name : '';
}

/** `value`, and then each of its prototypes. */
export function prototypeChain(value: object): object[] {
  const chain: object[] = [];
  let link: object | null = value;
  for (; link !== null && chain.length < MAX_PROTOTYPES; link = Object.getPrototypeOf(link) as object | null)
    chain.push(link);
  return chain;
}

export function ownValue(object: object, key: PropertyKey): unknown {
  return Object.getOwnPropertyDescriptor(object, key)?.value;
}

/** A member that may be inherited; undefined if it is a getter. */
export function inheritedValue(chain: readonly object[], key: PropertyKey): unknown {
  const holder = chain.find((link) => Object.hasOwn(link, key));
  return holder && ownValue(holder, key);
}

/** The members other than `known` that may have a value, inherited or not; methods aside. A Proxy may have any. */
export function otherMembers(object: object, known: ReadonlySet<unknown>): string[] | 'any' {
  const chain = prototypeChain(object);
  if (chain.some(types.isProxy)) return 'any';
  return chain.flatMap((link) =>
    link === Object.prototype
      ? []
      : Object.getOwnPropertyNames(link).filter((name) => {
          if (known.has(name) || name === '__proto__') return false;
          const member = Object.getOwnPropertyDescriptor(link, name)!;
          return member.get !== undefined || !['undefined', 'function'].includes(typeof member.value);
        }),
  );
}

export function isEnumerable(object: object, key: PropertyKey): boolean {
  return Object.prototype.propertyIsEnumerable.call(object, key);
}

export function enumerableSymbols(object: object): symbol[] {
  const symbols = Object.getOwnPropertySymbols(object);
  return symbols.length === 0 ? symbols : symbols.filter((key) => isEnumerable(object, key));
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  return className(Object.getPrototypeOf(value) as object | null) === 'Object';
}
