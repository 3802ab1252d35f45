import { canonicalString, CanonicalText, type Json, type JsonObject } from '#bundle';
import type { MemberOrder } from './member-order.js';

/** A value as it was at one moment, written out once for all the records that hold it. */
export class Captured extends CanonicalText {
  readonly bytes: number;
  /** How many JSON values it holds. */
  readonly values: number;
  /** Undefined if every object's members were in sorted order. */
  readonly order: MemberOrder | undefined;

  /** `json` is in stored form, so nothing in it needs checking. */
  constructor(json: Json) {
    const writer = new Writer();
    super(writer.write(json));
    this.bytes = Buffer.byteLength(this.text);
    this.values = writer.values;
    this.order = writer.order;
  }

  /** Itself, for a record that is only ever given to `canonicalJson`. */
  get json(): Json {
    return this as unknown as Json;
  }
}

/** One walk for the text, the count and the order. A walk for each, with no shapes kept, is a third of a call's cost. */
class Writer {
  values = 0;
  order?: MemberOrder;
  #objects = 0;
  /** For each set of names, the order in which it was last seen, once that was not sorted. */
  #last?: Map<string, string>;

  write(json: Json): string {
    this.values++;
    if (typeof json === 'string') return canonicalString(json);
    if (typeof json !== 'object' || json === null) return `${json}`;
    if (!Array.isArray(json)) return this.#object(json);
    let text = '[';
    for (let i = 0; i < json.length; i++) text += i === 0 ? this.write(json[i]!) : `,${this.write(json[i]!)}`;
    return `${text}]`;
  }

  #object(object: JsonObject): string {
    const { sorted, heads, places, sortedKey, key } = shapeOf(Object.keys(object));
    if (key !== (this.#last?.get(sortedKey) ?? sortedKey)) {
      (this.order ??= []).push([this.#objects, ...places]);
      (this.#last ??= new Map()).set(sortedKey, key);
    }
    this.#objects++;
    let text = '';
    for (let i = 0; i < sorted.length; i++) text += heads[i]! + this.write(object[sorted[i]!]!);
    return text === '' ? '{}' : `${text}}`;
  }
}

/** All that follows from an object's names alone. */
interface Shape {
  readonly names: readonly string[];
  readonly sorted: readonly string[];
  /** What is written before each member's value. */
  readonly heads: readonly string[];
  /** Where each name stands among the sorted ones. */
  readonly places: readonly number[];
  readonly key: string;
  readonly sortedKey: string;
}

const MAX_KEPT = { firstNames: 256, forEach: 8, characters: 1024 } as const;
/** Recent ones, by their first name. Tools give the same few again and again. */
const shapes = new Map<string | undefined, Shape[]>();

function shapeOf(names: string[]): Shape {
  const known = shapes.get(names[0]) ?? [];
  for (const shape of known)
    if (shape.names.length === names.length && names.every((name, i) => name === shape.names[i]))
      return shape;
  const sorted = names.toSorted();
  const ranks = new Map(sorted.map((name, i) => [name, i]));
  const shape = {
    names,
    sorted,
    heads: sorted.map((name, i) => `${i === 0 ? '{' : ','}${canonicalString(name)}:`),
    places: names.map((name) => ranks.get(name)!),
    // No stored name holds a control character.
    key: names.join('\n'),
    sortedKey: sorted.join('\n'),
  };
  if (shapes.size >= MAX_KEPT.firstNames) shapes.clear();
  if (shape.key.length <= MAX_KEPT.characters)
    shapes.set(names[0], [shape, ...known.slice(0, MAX_KEPT.forEach - 1)]);
  return shape;
}
