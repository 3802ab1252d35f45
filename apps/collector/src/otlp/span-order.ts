import type { SpanHead } from './spool.js';

/** By start time, then parents first, then by id: an order that owes nothing to their arrival. */
export function inRunOrder<Item extends Pick<SpanHead, 'id' | 'parent' | 'start'>>(
  spans: readonly Item[],
): Item[] {
  const ids = new Set(spans.map(({ id }) => id));
  const children = new Map<string | undefined, string[]>();
  for (const { id, parent } of spans) {
    const key = parent !== undefined && ids.has(parent) ? parent : undefined;
    if (!children.has(key)) children.set(key, []);
    children.get(key)!.push(id);
  }
  // A Map's iterator also visits what is added meanwhile. Spans in a cycle are never reached.
  const depths = new Map<string | undefined, number>([[undefined, 0]]);
  for (const [id, depth] of depths) for (const child of children.get(id) ?? []) depths.set(child, depth + 1);
  return spans.toSorted(
    (a, b) =>
      a.start.length - b.start.length ||
      compare(a.start, b.start) ||
      (depths.get(a.id) ?? 0) - (depths.get(b.id) ?? 0) ||
      compare(a.id, b.id),
  );
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
