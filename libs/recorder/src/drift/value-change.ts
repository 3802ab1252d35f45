import {
  canonicalJson,
  formatJsonPath,
  isJsonObject,
  looksTagged,
  TAG_PREFIX,
  type Json,
  type JsonObject,
} from '#bundle';

const SHOWN_BEFORE = 24;
const SHOWN = 72;

/** The texts are a bundle's own: escape them for a terminal or a page. */
export interface ValueChange {
  /** As in `arguments.items[2].price`. */
  readonly path: string;
  /** Short JSON around the first difference; null where that side has nothing. */
  readonly before: string | null;
  readonly after: string | null;
}

type Side = Json | undefined;

/** The first place, in stored order, at which two values differ. `name` starts the path. */
export function firstChange(name: string, before: Side, after: Side): ValueChange | undefined {
  const path: (string | number)[] = [name];
  const sides = descend(before, after, path);
  if (sides === undefined) return undefined;
  const [old, next] = [spell(sides[0]), spell(sides[1])];
  let common = 0;
  if (old !== null && next !== null) while (common < old.length && old[common] === next[common]) common++;
  return { path: formatJsonPath(path), before: excerpt(old, common), after: excerpt(next, common) };
}

function descend(before: Side, after: Side, path: (string | number)[]): [Side, Side] | undefined {
  if (before === after) return undefined;
  const keys = keysOfBoth(before, after);
  if (keys === undefined) return spell(before) === spell(after) ? undefined : [before, after];
  for (const key of keys) {
    path.push(key);
    const sides = descend(member(before, key), member(after, key), path);
    if (sides) return sides;
    path.pop();
  }
  return undefined;
}

function keysOfBoth(before: Side, after: Side): Iterable<string | number> | undefined {
  if (Array.isArray(before) && Array.isArray(after)) {
    return (before.length > after.length ? before : after).keys();
  }
  if (!isJsonObject(before) || !isJsonObject(after) || isTaggedScalar(before) || isTaggedScalar(after)) {
    return undefined;
  }
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
}

function member(holder: Side, key: string | number): Side {
  return Object.hasOwn(holder as JsonObject, key) ? (holder as JsonObject)[key] : undefined;
}

function isTaggedScalar(object: JsonObject): boolean {
  return looksTagged(Object.keys(object)) && !Array.isArray(Object.values(object)[0]);
}

function spell(value: Side): string | null {
  if (value === undefined) return null;
  const float = isJsonObject(value) && isTaggedScalar(value) && value[`${TAG_PREFIX}number`];
  // Only a fraction, which no other value is spelled like.
  return typeof float === 'string' && /^-?\d+\.\d+$/.test(float) ? float : canonicalJson(value);
}

function excerpt(text: string | null, common: number): string | null {
  if (text === null) return null;
  const start = common < SHOWN - SHOWN_BEFORE ? 0 : common - SHOWN_BEFORE;
  const end = start + SHOWN;
  return `${start > 0 ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`.toWellFormed();
}
