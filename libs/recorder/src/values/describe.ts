// Records any value at all: exactly where `encodeValue` can, and otherwise as a tagged description.
import { createHash } from 'node:crypto';
import {
  isJsonObject,
  MAX_JSON_VALUES,
  omitted,
  skipped,
  TAG_PREFIX,
  tagged,
  tagOf,
  type Json,
  type JsonObject,
  type SkipReason,
  type Tag,
} from '#bundle';
import { digestOf } from './digest.js';
import { base64Length, Encoder, MAX_VALUE_DEPTH, MAX_VALUE_PARTS } from './encode.js';
import { NotRecorded, partsOf, revived } from './instance.js';
import { functionName, isEnumerable, ownValue } from './reflect.js';
import { SECRET_MARKER, type Secrets } from './secrets.js';

/** As stored. A larger value is described by its size and hash. */
export const MAX_VALUE_BYTES = 64 * 2 ** 20;
/** Past this, or `MAX_JSON_VALUES` parts, a value is not even hashed. */
const MAX_HASHED_CHARACTERS = 2 ** 30;
/** Errors inside errors, by `cause`, `errors` or any other member. */
const MAX_ERROR_DEPTH = 8;
/** Shared objects are looked for only past this many parts, which spares a small value the table. */
const SMALL_VALUE_PARTS = 2_000;
/** How many times its own size a description may grow by writing shared objects out each time. */
const MAX_GROWTH = 16;
/** A value that is too deep in so many places may be endless, as getters can make it. Only its top is walked then. */
const MAX_DEEP_PLACES = 1_000;
const TOP_LEVELS = 6;

/** Members that an SDK's client, or an error that holds its request, keeps a credential in. */
const CREDENTIAL =
  /(?:(?:api|access|private|secret)[-_]?key|(?:access|api|auth|bearer|refresh|security|session)[-_]?token|authorization|cookie|pass(?:word|phrase)|secret|connection[-_]?string|^_?auth)$/i;
/** A shorter `token` is more often a word or a cursor. */
const isCredential = (name: string, text: string): boolean =>
  text !== '' && (CREDENTIAL.test(name) || (/^_?token$/i.test(name) && text.length >= 20));

// Thrown inside the walk. They are no Errors, whose stacks would cost more than the walk.
const TOO_DEEP = Symbol('too deep');
const TOO_LARGE = Symbol('too large');

export interface Replacing {
  readonly secrets?: Secrets;
  /** Gives what to record for each string. If it throws, that string is left out. */
  readonly redact?: (text: string) => string;
  /** The result is never stored. */
  readonly isLive?: boolean;
}

/** The object that each part of a live description stands for. */
export const originals = new WeakMap<object, object>();

/** For the policy, the approver and the check for changes, which must see credentials as they are. */
export function describeLive(value: unknown): Json {
  return describeValue(value, 0, { isLive: true });
}

/** Never throws. `depth` is how many arrays and objects will be put around the result. */
export function describeValue(value: unknown, depth = 0, replacing: Replacing = {}): Json {
  return (
    new Describer(replacing, true).describe(value, depth) ??
    new Describer(replacing, false).describe(value, depth) ?? { json: skipped('size') }
  ).json;
}

/** The message, if this describes a `new Error(text)` with nothing else to it. */
export function plainMessage(described: Json): string | undefined {
  const [tag, parts] = (isJsonObject(described) && tagOf(described)) || [];
  if (tag !== 'error' || !isJsonObject(parts) || Object.keys(parts).length !== 3) return undefined;
  const { class: className, name, message } = parts;
  const isPlain = className === 'Error' && name === 'Error' && typeof message === 'string';
  // Such a message could pass for one of the recorder's own.
  return isPlain && !message.startsWith(TAG_PREFIX) ? message : undefined;
}

interface Seen {
  readonly json: Json;
  readonly depth: number;
  readonly parts: number;
  readonly characters: number;
}

class Describer extends Encoder {
  readonly #redact: Replacing['redact'];
  readonly #isLive: boolean;
  /** Whether an object that is met again is written out again. If not, the walk is linear in the value's size. */
  readonly #repeats: boolean;
  /** Of each ancestor. */
  readonly #depths: number[] = [];
  #seen?: Map<object, Seen>;
  #exact = true;
  #repeatedParts = 0;
  #inRepeat = false;
  #hidesCredentials = false;
  #errorDepth = 0;
  #deepPlaces = 0;
  #hashed = 0;

  constructor({ secrets, redact, isLive = false }: Replacing, repeats: boolean) {
    super('value', secrets);
    this.#redact = redact;
    this.#isLive = isLive;
    this.#repeats = repeats;
  }

  /** Undefined if the value is too large for this kind of walk. */
  describe(value: unknown, depth: number): { json: Json } | undefined {
    try {
      const json = this.encode(value, depth);
      this.count(0, 0);
      // No part or character is stored in more bytes than this, so most values need not be measured.
      if (this.parts * 256 + this.characters * 8 <= MAX_VALUE_BYTES) return { json };
      const [bytes, sha256] = digestOf(json);
      return {
        json: bytes > MAX_VALUE_BYTES || this.parts > MAX_VALUE_PARTS ? omitted(bytes, sha256) : json,
      };
    } catch (thrown) {
      return thrown === TOO_LARGE
        ? undefined
        : { json: skipped(thrown === TOO_DEEP ? 'depth' : 'unreadable') };
    }
  }

  protected override enter(value: object, depth: number): Json {
    const ancestor = this.ancestors.indexOf(value);
    if (ancestor !== -1) {
      this.#exact = false;
      return this.tag('cycle', depth - this.#depths[ancestor]!, depth);
    }
    if (this.#deepPlaces > MAX_DEEP_PLACES) {
      if (this.#repeats) throw TOO_LARGE;
      if (this.ancestors.length >= TOP_LEVELS) return this.#skip('depth', depth);
    }
    if (this.#repeats && this.parts < SMALL_VALUE_PARTS) return this.#visit(value, depth);

    const seen = (this.#seen ??= new Map<object, Seen>()).get(value);
    if (seen && !this.#repeats) return this.#skip('repeat', depth);
    const { parts, characters } = this;
    const wasInRepeat = this.#inRepeat;
    this.#inRepeat ||= seen !== undefined;
    try {
      // Plain data may repeat up to the limit. This finds in milliseconds, not seconds, that it passes it.
      if (seen && this.#exact && depth <= seen.depth) {
        this.count(seen.parts, seen.characters);
        return seen.json;
      }
      const json = this.#visit(value, depth);
      this.#seen.set(value, {
        json,
        depth,
        parts: this.parts - parts,
        characters: this.characters - characters,
      });
      return json;
    } finally {
      this.#inRepeat = wasInRepeat;
    }
  }

  #visit(value: object, depth: number): Json {
    this.ancestors.push(value);
    this.#depths.push(depth);
    try {
      const json = this.byClass(value, depth);
      if (this.#isLive) originals.set(json as object, value);
      return json;
    } catch (thrown) {
      if (thrown === TOO_LARGE) throw thrown;
      // Where even this tag is too deep, the holder is skipped instead.
      return this.#skip(thrown === TOO_DEEP ? 'depth' : 'unreadable', depth);
    } finally {
      this.ancestors.pop();
      this.#depths.pop();
    }
  }

  protected override byClass(value: object, depth: number): Json {
    const isDescribed =
      revived.has(value) ||
      (isEnumerable(value, 'toJSON') && typeof ownValue(value, 'toJSON') === 'function');
    return isDescribed ? this.inexact(value, depth) : super.byClass(value, depth);
  }

  protected override member(holder: object, key: string | number, _name: unknown, depth: number): Json {
    let value: unknown;
    try {
      value = (holder as Record<string, unknown>)[key];
    } catch {
      return this.#skip('unreadable', depth);
    }
    const isHidden =
      this.#hidesCredentials &&
      typeof key === 'string' &&
      typeof value === 'string' &&
      isCredential(key, value);
    return this.encode(isHidden ? SECRET_MARKER : value, depth);
  }

  protected override inexact(value: unknown, depth: number): Json {
    this.#exact = false;
    if (typeof value === 'function') {
      this.open(depth);
      return tagged('function', this.label(nameOf(value), depth + 1));
    }
    if (typeof value === 'symbol') {
      this.open(depth + 1);
      const name = Symbol.keyFor(value) === undefined ? 'description' : 'for';
      const { description } = value;
      return tagged(
        'symbol',
        description === undefined ? {} : { [name]: this.label(description, depth + 2) },
      );
    }
    if (!(value instanceof NotRecorded)) return this.#instance(value as object, depth);
    this.open(isJsonObject(Object.values(value.description)[0]) ? depth + 1 : depth);
    return value.description;
  }

  #instance(value: object, depth: number): Json {
    this.open(depth + 1);
    const [tag, { class: name, base, enumerable, ...parts }] = partsOf(value, this.secrets);
    if (tag === 'error' && this.#errorDepth === MAX_ERROR_DEPTH) return this.#skip('depth', depth);
    const content: JsonObject = { class: this.label(name, depth + 2) };
    if (base !== undefined) content.base = base;
    if (enumerable) {
      this.open(depth + 2);
      content.enumerable = enumerable as string[];
    }
    const [hidesCredentials, errorDepth] = [this.#hidesCredentials, this.#errorDepth];
    this.#hidesCredentials ||= name !== 'Object' && !this.#isLive;
    if (tag === 'error') this.#errorDepth++;
    try {
      for (const [key, part] of Object.entries(parts)) {
        this.count(1, 0);
        content[key] =
          key === 'name' && part === name ? content.class! : this.#part(key, part, base, depth + 2);
      }
    } finally {
      [this.#hidesCredentials, this.#errorDepth] = [hidesCredentials, errorDepth];
    }
    if (this.#isLive && content.json) linkMembers(content.json, value);
    return tagged(tag, content);
  }

  /** Lists that were made to hold the parts are never skipped by themselves, since nothing could be made from that. */
  #part(key: string, part: unknown, base: string | undefined, depth: number): Json {
    if (key === 'data') return this.object(part as object, Object.keys(part as object), depth);
    if (!Array.isArray(part) || (key !== 'symbols' && key !== 'value')) return this.encode(part, depth);
    return key === 'symbols' || base === 'Map' ? this.pairs(part, depth) : this.array(part, depth);
  }

  protected override text(given: string, depth: number): Json {
    let text = given;
    try {
      if (this.#redact) text = this.#redact(given);
    } catch {
      return this.#skip('redaction', depth);
    }
    return text.length > MAX_VALUE_BYTES ? this.#omit(text, depth) : this.label(text, depth);
  }

  protected override bytes(tag: 'bytes' | 'buffer', value: Uint8Array, depth: number): Json {
    return base64Length(value) > MAX_VALUE_BYTES ? this.#omit(value, depth) : super.bytes(tag, value, depth);
  }

  /** In its place, so that what lies beside it is kept. */
  #omit(content: string | Uint8Array, depth: number): Json {
    this.open(depth + 1);
    this.#exact = false;
    this.#hashed += content.length;
    if (this.#hashed > 4 * MAX_HASHED_CHARACTERS) return this.#skip('size', depth);
    return omitted(Buffer.byteLength(content), createHash('sha256').update(content).digest('hex'));
  }

  #skip(reason: SkipReason, depth: number): Json {
    this.#exact = false;
    if (reason === 'depth') this.#deepPlaces++;
    return this.tag('skipped', reason, depth);
  }

  protected override tag(tag: Tag, content: string | number | null, depth: number): JsonObject {
    if (tag === 'bigint') this.count(0, (content as string).length);
    return super.tag(tag, content, depth);
  }

  protected override open(depth: number): void {
    if (depth >= MAX_VALUE_DEPTH) throw TOO_DEEP;
  }

  protected override count(parts: number, characters: number): void {
    this.parts += parts;
    this.characters += characters;
    if (this.#inRepeat) this.#repeatedParts += parts;
    const tooLarge = this.#repeats
      ? this.parts > MAX_VALUE_PARTS ||
        (this.#repeatedParts > 0 && this.characters > MAX_VALUE_BYTES) ||
        (!this.#exact && this.parts > MAX_GROWTH * (this.parts - this.#repeatedParts))
      : this.parts > MAX_JSON_VALUES;
    if (tooLarge || this.characters > MAX_HASHED_CHARACTERS) throw TOO_LARGE;
  }
}

/** A `toJSON` may give a shortened copy of a member, but a tool reads the member itself. */
function linkMembers(json: Json, original: object): void {
  for (const [key, part] of typeof json === 'object' && json ? Object.entries(json) : []) {
    const member = ownValue(original, key);
    if (typeof part !== 'object' || !part || typeof member !== 'object' || !member) continue;
    originals.set(part, member);
    linkMembers(part, member);
  }
}

function nameOf(fn: object): string {
  try {
    return functionName(fn);
  } catch {
    // A Proxy that was revoked.
    return '';
  }
}
