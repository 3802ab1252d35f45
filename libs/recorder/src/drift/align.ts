// Pairs the items of two lists, the most alike first.
import { diffArrays } from 'diff/lib/diff/array.js';
import { hashFile } from '#bundle';

/**
 * How many removals and additions one comparison may search through; the time grows with their square. Items whose key
 * the other list lacks cost nothing. A count, unlike a timeout, gives the same report on every machine.
 */
const MAX_EDITS = 5_000;

export class Budget {
  edits = MAX_EDITS;
  /** The search was given up somewhere, so more may be reported than changed. */
  exhausted = false;
}

/** Pairs items that have one key and no partner yet. An item with no key takes no part. */
export interface Pass<T> {
  readonly key: (item: T) => string | undefined;
  /** Pairs them wherever they are. Otherwise they must keep the order of the pairs so far. */
  readonly moves?: boolean;
}

/** An item with no partner stands alone. */
export interface Pair<T> {
  readonly a?: T;
  readonly b?: T;
  readonly moved?: boolean;
}

/** The pairs in the order of `a`, with what only `b` has in between. The first pass says what counts as equal. */
export function align<T>(
  a: readonly T[],
  b: readonly T[],
  passes: readonly Pass<T>[],
  budget: Budget,
): Pair<T>[] {
  const [x, y] = keysOf(a, b, passes[0]!);
  const [head, tail] = commonEnds(x, y);
  const middle = <U>(list: readonly U[]): U[] => list.slice(head, list.length - tail);
  const [restOfA, restOfB] = [middle(a), middle(b)];

  const alignment = new Alignment(restOfA.length, restOfB.length, budget);
  for (const [i, pass] of passes.entries())
    alignment.add(i === 0 ? [middle(x), middle(y)] : keysOf(restOfA, restOfB, pass), pass.moves);
  if (budget.exhausted) alignment.add([restOfA.map(() => 0), restOfB.map(() => 0)]);

  // Among repeated items, the longest common run may slide along, and make a removal and an addition of one change.
  const cost = (pairs: readonly Pair<number>[]): number =>
    pairs.filter(
      ({ a, b, moved }) => moved || a === undefined || b === undefined || x[head + a] !== y[head + b],
    ).length;
  const [searched, inPlace] = [alignment.pairs(), zip([...restOfA.keys()], [...restOfB.keys()])];
  const pairs = cost(inPlace) < cost(searched) ? inPlace : searched;
  return [
    ...zip(a.slice(0, head), b.slice(0, head)),
    ...pairs.map(({ a = -1, b = -1, moved }) => ({ a: restOfA[a], b: restOfB[b], moved })),
    ...zip(a.slice(a.length - tail), b.slice(b.length - tail)),
  ];
}

/** Pairs by position. */
export function zip<T>(a: readonly T[], b: readonly T[]): Pair<T>[] {
  return Array.from({ length: Math.max(a.length, b.length) }, (_, i) => ({ a: a[i], b: b[i] }));
}

type Keys = readonly (number | undefined)[];

/** V8 hashes a very long string by its length alone, so a Map of them would be slow. */
const LONGEST_PLAIN_KEY = 1000;

function keysOf<T>(a: readonly T[], b: readonly T[], { key }: Pass<T>): [Keys, Keys] {
  const numbers = new Map<string, number>();
  const numberOf = (item: T): number | undefined => {
    let text = key(item);
    if (text === undefined) return undefined;
    if (text.length > LONGEST_PLAIN_KEY) text = hashFile(text);
    return numbers.get(text) ?? numbers.set(text, numbers.size).size - 1;
  };
  return [a.map(numberOf), b.map(numberOf)];
}

function commonEnds(x: Keys, y: Keys): [head: number, tail: number] {
  const most = Math.min(x.length, y.length);
  let [head, tail] = [0, 0];
  while (head < most && x[head] === y[head]) head++;
  while (head + tail < most && x.at(-1 - tail) === y.at(-1 - tail)) tail++;
  return [head, tail];
}

/** Works on positions: `i` in the first list, and `j` in the second. */
class Alignment {
  private readonly partners = new Map<number, { readonly j: number; readonly moved: boolean }>();
  private readonly taken = new Set<number>();

  constructor(
    private readonly lengthOfA: number,
    private readonly lengthOfB: number,
    private readonly budget: Budget,
  ) {}

  add([x, y]: [Keys, Keys], moves = false): void {
    const gaps = this.gaps();
    const whole: Gap = [gaps.flatMap(([is]) => is), gaps.flatMap(([, js]) => js)];
    for (const [is, js] of moves ? [whole] : gaps) {
      if (is.length === 0 || js.length === 0) continue;
      const shared: Gap = [withKeyIn(is, x, js, y), withKeyIn(js, y, is, x)];
      if (moves) this.pairAnywhere(shared, x, y);
      else this.pairInOrder(shared, x, y);
    }
  }

  pairs(): Pair<number>[] {
    const pairs: Pair<number>[] = [];
    let j = 0;
    const catchUp = (end: number): void => {
      for (; j < end; j++) if (!this.taken.has(j)) pairs.push({ b: j });
    };
    for (let i = 0; i < this.lengthOfA; i++) {
      const partner = this.partners.get(i);
      if (partner?.moved === false) catchUp(partner.j);
      pairs.push({ a: i, b: partner?.j, moved: partner?.moved });
    }
    catchUp(this.lengthOfB);
    return pairs;
  }

  /** What has no partner, between each two pairs that kept their order. */
  private gaps(): Gap[] {
    const gaps: Gap[] = [[[], []]];
    for (const { a, b, moved } of this.pairs()) {
      const [is, js] = gaps.at(-1)!;
      if (b === undefined) is.push(a!);
      else if (a === undefined) js.push(b);
      else if (!moved && is.length + js.length > 0) gaps.push([[], []]);
    }
    return gaps;
  }

  private pairInOrder([is, js]: Gap, x: Keys, y: Keys): void {
    const { budget } = this;
    const changes = diffArrays(
      is.map((i) => x[i]),
      js.map((j) => y[j]),
      { maxEditLength: budget.edits },
    );
    if (changes === undefined) Object.assign(budget, { edits: 0, exhausted: true });
    let [i, j] = [0, 0];
    for (const { added, removed, count } of changes ?? []) {
      if (added || removed) budget.edits -= count;
      else for (let n = 0; n < count; n++) this.pair(is[i + n]!, js[j + n]!, false);
      if (!added) i += count;
      if (!removed) j += count;
    }
  }

  private pairAnywhere([is, js]: Gap, x: Keys, y: Keys): void {
    const waiting = new Map(js.map((j) => [y[j], [] as number[]]));
    for (const j of js.toReversed()) waiting.get(y[j])!.push(j);
    for (const i of is) {
      const j = waiting.get(x[i])!.pop();
      if (j !== undefined) this.pair(i, j, true);
    }
  }

  private pair(i: number, j: number, moved: boolean): void {
    this.partners.set(i, { j, moved });
    this.taken.add(j);
  }
}

type Gap = [is: number[], js: number[]];

function withKeyIn(own: number[], ownKeys: Keys, other: number[], otherKeys: Keys): number[] {
  const keys = new Set(other.map((at) => otherKeys[at]));
  return own.filter((at) => ownKeys[at] !== undefined && keys.has(ownKeys[at]));
}
