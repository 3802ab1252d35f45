import { TlogError } from './errors.js';

/** The leaves from `start` up to, not including, `end`: one node of an RFC 6962 tree. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** The exponent of the largest power of two that is at most `count`. Sizes pass 2^32, so no shifts. */
export function floorLog2(count: number): number {
  return count < 2 ** 32 ? 31 - Math.clz32(count) : 63 - Math.clz32(Math.floor(count / 2 ** 32));
}

/** The largest power of two that is at most `count`. A shift is far quicker than `**`. */
export function floorPowerOfTwo(count: number): number {
  return count < 2 ** 31 ? 1 << floorLog2(count) : 2 ** floorLog2(count);
}

/** RFC 6962 §2.1: the left child takes the largest power of two that is less than the span's width. */
export function splitPoint(start: number, end: number): number {
  return start + floorPowerOfTwo(end - start - 1);
}

export function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}

/** RFC 6962 §2.1.1: the nodes of an inclusion proof, from the leaf's sibling upwards. */
export function inclusionSpans(index: number, size: number): Span[] {
  if (!isCount(index) || !isCount(size) || index >= size) {
    throw new TlogError('out_of_range', `a tree of size ${size} has no entry ${index}`);
  }
  return descend(size, index, (start, end) => end - start === 1).siblings;
}

/** RFC 6962 §2.1.2: the nodes of a consistency proof, lowest first. */
export function consistencySpans(from: number, to: number): Span[] {
  if (!isCount(from) || !isCount(to) || from > to) {
    throw new TlogError('out_of_range', `a tree of size ${from} cannot grow into one of size ${to}`);
  }
  if (from === 0) return [];
  const { node, siblings } = descend(to, from - 1, (_start, end) => end === from);
  // A node that starts at 0 is the whole old tree, whose hash the verifier already holds.
  return node.start === 0 ? siblings : [node, ...siblings];
}

function descend(
  size: number,
  leaf: number,
  arrived: (start: number, end: number) => boolean,
): { node: Span; siblings: Span[] } {
  const siblings: Span[] = [];
  let start = 0;
  let end = size;
  while (!arrived(start, end)) {
    const split = splitPoint(start, end);
    if (leaf < split) {
      siblings.push({ start: split, end });
      end = split;
    } else {
      siblings.push({ start, end: split });
      start = split;
    }
  }
  return { node: { start, end }, siblings: siblings.reverse() };
}
