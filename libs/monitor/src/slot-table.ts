import { randomFillSync } from 'node:crypto';

const SHARDS = 256;
const FIRST_CAPACITY = 16;
const MAX_LOAD = 0.8;
const GROWTH = 1.5;

/** The largest index that a cell can hold. */
export const MAX_INDEX = 2 ** 32 - 2;

/**
 * From 64-bit keys to entry indexes, in 10 to 15 bytes a key, where a Map of the slots takes 77. Only 40 salted bits
 * of a key are kept, so a hit is a candidate, no more. Each shard grows alone, so growth never copies the whole.
 */
export class SlotTable {
  /** Open addressing. A cell is two words: the short key, and the index plus one, or 0 if it is free. */
  private readonly shards = Array.from({ length: SHARDS }, () => new Uint32Array(2 * FIRST_CAPACITY));
  private readonly counts = new Uint32Array(SHARDS);

  /** The salt lives in memory alone, so that nobody can choose names that crowd one spot. */
  constructor(private readonly salt: Uint32Array = randomFillSync(new Uint32Array(2))) {}

  /** The first candidate of which `confirm` makes something. */
  find<Hit>(high: number, low: number, confirm: (index: number) => Hit | undefined): Hit | undefined {
    const short = this.shortKey(high, low);
    const cells = this.shards[this.shardOf(high, short)]!;
    for (let at = home(cells, short); cells[at + 1] !== 0; at = next(cells, at)) {
      const hit = cells[at] === short ? confirm(cells[at + 1]! - 1) : undefined;
      if (hit !== undefined) return hit;
    }
    return undefined;
  }

  /** Adds a candidate, in the place of the candidate `replaced` if that is given. */
  put(high: number, low: number, index: number, replaced?: number): void {
    const short = this.shortKey(high, low);
    const shard = this.shardOf(high, short);
    const cells = this.shards[shard]!;
    const old = replaced === undefined ? 0 : replaced + 1;
    let at = home(cells, short);
    while (cells[at + 1] !== 0 && (cells[at] !== short || cells[at + 1] !== old)) at = next(cells, at);
    const wasFree = cells[at + 1] === 0;
    cells[at] = short;
    cells[at + 1] = index + 1;
    if (wasFree && ++this.counts[shard]! > (MAX_LOAD * cells.length) / 2) this.shards[shard] = grown(cells);
  }

  private shortKey(high: number, low: number): number {
    return mix(mix(high ^ this.salt[0]!) ^ low);
  }

  private shardOf(high: number, short: number): number {
    return mix(mix(short ^ this.salt[1]!) ^ high) % SHARDS;
  }
}

/** A bijection on 32 bits, in which each bit of the input reaches all of the output. */
function mix(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

function home(cells: Uint32Array, short: number): number {
  return 2 * Math.floor((short / 2 ** 33) * cells.length);
}

function next(cells: Uint32Array, at: number): number {
  return at + 2 === cells.length ? 0 : at + 2;
}

function grown(cells: Uint32Array): Uint32Array<ArrayBuffer> {
  const larger = new Uint32Array(2 * Math.ceil((cells.length / 2) * GROWTH));
  for (let from = 0; from < cells.length; from += 2) {
    if (cells[from + 1] === 0) continue;
    let at = home(larger, cells[from]!);
    while (larger[at + 1] !== 0) at = next(larger, at);
    larger[at] = cells[from]!;
    larger[at + 1] = cells[from + 1]!;
  }
  return larger;
}
