// Makes the nearest object to a described one. Only the built-in classes are ever looked up by a name from a bundle.
import { isDeepStrictEqual } from 'node:util';
import { BUILT_INS, ERROR_CLASSES } from './built-ins.js';
import { ERROR_MEMBERS, revived, type Parts } from './instance.js';
import { isPlainObject } from './reflect.js';

/** The parts of a description. They are decoded only once the object exists, since they may refer back to it. */
export interface Description {
  readonly class: string;
  readonly base?: string;
  has(part: keyof Parts): boolean;
  decode(part: keyof Parts): unknown;
  /** Says which object a cycle in the parts leads to. */
  register(made: object): void;
}

export function reviveInstance(description: Description): object {
  const { class: name, base } = description;
  const builtIn = base === undefined ? undefined : BUILT_INS.get(base);
  let made = builtIn?.fill ? builtIn.make!(undefined) : {};
  description.register(made);
  const value = description.decode('value');
  const real = orUndefined(() => {
    builtIn?.fill?.(made, value);
    if (builtIn?.fill) return made;
    const object = builtIn?.make?.(value);
    // A secret's marker, for one, can leave a URL that no longer reads as it was stored.
    return object && isDeepStrictEqual(builtIn!.read?.(object), value) ? object : undefined;
  });
  if (real) description.register((made = real));
  revived.set(made, { class: name, base, ...(!real && description.has('value') && { value }) });
  if (name !== (real ? base : 'Object')) giveClass(made, name);
  if (!real && isPlainObject(value))
    for (const key of Object.keys(value)) define(made, key, value[key], false);

  if (description.has('json')) {
    const json = description.decode('json');
    if (isPlainObject(json)) for (const key of Object.keys(json)) define(made, key, json[key], true);
    if (typeof json === 'string') define(made, 'toString', () => json, false);
    define(made, 'toJSON', () => json, false);
  }
  addMembers(made, description);
  return made;
}

export function reviveError(description: Description): Error {
  const { class: name, base = name } = description;
  const error = (ERROR_CLASSES.get(base) ?? ERROR_CLASSES.get('Error')!)();
  // Otherwise V8 would write it out later, from a name and a message that may be anything.
  delete error.stack;
  description.register(error);
  if (name !== base || !ERROR_CLASSES.has(name)) giveClass(error, name);
  const enumerable = description.decode('enumerable');
  for (const key of ERROR_MEMBERS) {
    const member = description.decode(key);
    const shown = Array.isArray(enumerable) && enumerable.includes(key);
    if (shown || member !== (error as Parts & Error)[key]) define(error, key, member, shown);
  }
  const heading = [error.name, error.message].filter((text) => typeof text === 'string').join(': ');
  define(error, 'stack', `${heading}\n    at a recorded call`, false);
  addMembers(error, description);
  return error;
}

export function reviveFunction(name: string): () => never {
  const standIn = (): never => {
    throw new TypeError(`the function ${JSON.stringify(name)} cannot be called: only its name was recorded`);
  };
  return Object.defineProperty(standIn, 'name', { value: name });
}

function addMembers(made: object, description: Description): void {
  const data = description.decode('data');
  if (isPlainObject(data)) for (const key of Object.keys(data)) define(made, key, data[key], true);
  const symbols = description.decode('symbols');
  for (const pair of Array.isArray(symbols) ? symbols : []) {
    if (Array.isArray(pair) && typeof pair[0] === 'symbol') define(made, pair[0], pair[1], true);
  }
}

/** An empty class of that name, which extends the one that `made` has. */
function giveClass(made: object, name: string): void {
  const Base = made.constructor as new () => object;
  const Class = Object.defineProperty(class extends Base {}, 'name', { value: name });
  Object.setPrototypeOf(made, Class.prototype);
}

/** Never assigns, so no setter runs, `__proto__` included. A member that the object cannot take is left out. */
function define(object: object, key: PropertyKey, value: unknown, enumerable: boolean): void {
  orUndefined(() =>
    Reflect.defineProperty(object, key, { value, enumerable, writable: true, configurable: true }),
  );
}

function orUndefined<T>(make: () => T): T | undefined {
  try {
    return make();
  } catch {
    return undefined;
  }
}
