// A bundle sorts an object's members, but an agent that writes a tool's result into a prompt shows their order. So that
// a replay sends the same prompt, the order is kept beside the value.
import { isJsonObject, setMember, type Json, type JsonObject } from '#bundle';

/**
 * One entry for each object whose order is not that of the last with the same names, or for the first, not sorted. It
 * has the object's number in the stored text, from 0, and then where each member stands among the sorted names.
 */
export type MemberOrder = number[][];

/** A copy of `json` with its members in that order. Whatever `order` holds, the copy has the same members. */
export function inMemberOrder(json: Json, order: unknown): Json {
  const entries = Array.isArray(order) ? order.filter((entry) => Array.isArray(entry)) : [];
  const placesAt = new Map<unknown, unknown[]>(entries.map((entry) => [entry[0], entry.slice(1)]));
  const last = new Map<string, string[]>();
  let objects = 0;
  const copy = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(copy);
    if (!isJsonObject(value)) return value;
    const sorted = Object.keys(value).sort();
    const shape = sorted.join('\n');
    const places = placesAt.get(objects++)?.filter((place) => typeof place === 'number');
    if (places)
      last.set(
        shape,
        places.flatMap((place) => sorted[place] ?? []),
      );
    const object: JsonObject = {};
    for (const name of last.get(shape) ?? []) if (Object.hasOwn(value, name)) setMember(object, name, null);
    for (const name of sorted) setMember(object, name, copy(value[name]!));
    return object;
  };
  return copy(json);
}
