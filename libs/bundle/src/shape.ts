// Checks parsed JSON against a record's shape, as Cogitator's deserializer does. It works in place, so
// that a large run is in memory only once.
import { quote } from '#tlog';
import { BundleError } from './errors.js';
import { formatJsonPath, isJsonObject, type Json, type JsonObject } from './json/value.js';

/** Something that Cogitator reads without complaint, but never writes. */
export type Quirk = 'unhashed_member' | 'unusual_spelling';
export type QuirkListener = (quirk: Quirk, description: string) => void;

export class Cursor {
  readonly path: (string | number)[] = [];

  constructor(private readonly listener?: QuirkListener) {}

  enter<T>(key: string | number, shape: Shape<T>, value: Json): T {
    this.path.push(key);
    const result = shape(value, this);
    this.path.pop();
    return result;
  }

  note(quirk: Quirk, problem: string): void {
    this.listener?.(quirk, this.describe(problem));
  }

  fail(problem: string): never {
    throw new BundleError('malformed_record', this.describe(problem));
  }

  private describe(problem: string): string {
    return `${formatJsonPath(this.path) || 'the top level'} ${problem}`;
  }
}

export type Shape<T> = (value: Json, at: Cursor) => T;

/** A member that may be absent; `unset` is what stands for it then, undefined leaving it out. */
interface Optional<T> {
  readonly shape: Shape<T>;
  readonly takesNull: boolean;
  readonly unset?: null;
}

export const orNull = <T>(shape: Shape<T>): Optional<T | null> => ({ shape, takesNull: true, unset: null });
export const orOmitted = <T>(shape: Shape<T>): Optional<T> => ({ shape, takesNull: true });
export const orAbsent = <T>(shape: Shape<T>): Optional<T> => ({ shape, takesNull: false });

export const anything: Shape<Json> = (value) => value;

export const string: Shape<string> = (value, at) =>
  typeof value === 'string' ? value : at.fail('must be a string');

export const boolean: Shape<boolean> = (value, at) =>
  typeof value === 'boolean' ? value : at.fail('must be true or false');

export const u32: Shape<number> = (value, at) =>
  typeof value === 'number' && value >= 0 && value < 2 ** 32
    ? value
    : at.fail('must be an integer from 0 to 2^32-1');

export const u64: Shape<number | bigint> = (value, at) =>
  (typeof value === 'number' || typeof value === 'bigint') && value >= 0
    ? value
    : at.fail('must be an integer from 0 to 2^64-1');

export function keyword<const Word extends string>(...words: Word[]): Shape<Word> {
  return (value, at) => {
    let word: Json | undefined = value;
    if (isJsonObject(value)) {
      const [only, ...others] = Object.entries(value);
      word = others.length === 0 && only?.[1] === null ? only[0] : undefined;
      at.note('unusual_spelling', 'is a keyword written as an object');
    }
    return words.includes(word as Word) ? (word as Word) : at.fail(`must be one of ${words.join(', ')}`);
  };
}

export function arrayOf<T>(shape: Shape<T>): Shape<T[]> {
  return (value, at) => {
    if (!Array.isArray(value)) return at.fail('must be an array');
    for (let i = 0; i < value.length; i++) value[i] = at.enter(i, shape, value[i]!) as Json;
    return value as T[];
  };
}

export function mapOf<T>(shape: Shape<T>): Shape<Record<string, T>> {
  return (value, at) => {
    if (!isJsonObject(value)) return at.fail('must be an object');
    for (const [name, member] of Object.entries(value)) at.enter(name, shape, member);
    return value as Record<string, T>;
  };
}

type Members<T> = { [Name in keyof T]-?: Shape<T[Name]> | Optional<T[Name]> };

/** `members` are in Cogitator's declared order, which is the order of a record written as an array. */
export function record<T>(members: Members<T>, unknown: 'refused' | 'dropped' = 'refused'): Shape<T> {
  const fields = Object.entries<Shape<unknown> | Optional<unknown>>(members).map(([name, member]) =>
    typeof member === 'function'
      ? { name, shape: member, optional: undefined }
      : { name, shape: member.shape, optional: member },
  );

  function asObject(value: Json, at: Cursor): JsonObject {
    if (isJsonObject(value)) return value;
    if (!Array.isArray(value) || value.length !== fields.length) return at.fail('must be an object');
    at.note('unusual_spelling', 'is a record written as an array');
    return Object.fromEntries(fields.map(({ name }, i) => [name, value[i]!]));
  }

  function dropUnknown(object: JsonObject, at: Cursor): void {
    for (const name of Object.keys(object)) {
      if (Object.hasOwn(members, name)) continue;
      if (unknown === 'refused') at.fail(`has the unknown member ${quote(name)}`);
      at.note('unhashed_member', `has the extra member ${quote(name)}`);
      delete object[name];
    }
  }

  return (value, at) => {
    const object = asObject(value, at);
    let known = 0;
    for (const { name, shape, optional } of fields) {
      const member = object[name];
      if (member !== undefined && (member !== null || !optional?.takesNull)) {
        const checked = at.enter(name, shape, member) as Json;
        if (checked !== member) object[name] = checked;
        known++;
      } else if (optional === undefined) {
        at.fail(`lacks the member "${name}"`);
      } else if (optional.unset === null) {
        object[name] = null;
        known++;
      } else if (member === null) {
        delete object[name];
      }
    }
    if (Object.keys(object).length !== known) dropUnknown(object, at);
    return object as T;
  };
}

/** A record whose `kind` chooses its other members. Cogitator drops unknown members here, unhashed. */
export function byKind<T extends { kind: string }>(kinds: {
  [Kind in T['kind']]: Members<Omit<Extract<T, { kind: Kind }>, 'kind'>>;
}): Shape<T> {
  const shapes = new Map<Json | undefined, Shape<unknown>>(
    Object.entries<object>(kinds).map(([kind, members]) => [
      kind,
      record({ kind: anything, ...members }, 'dropped'),
    ]),
  );
  return (value, at) => {
    const shape = isJsonObject(value) ? shapes.get(value.kind) : undefined;
    if (!shape) return at.fail(`must be an object whose kind is one of ${Object.keys(kinds).join(', ')}`);
    return shape(value, at) as T;
  };
}
