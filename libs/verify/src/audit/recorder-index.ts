// What an audit keeps of its scan, so that the next reads only what is new. docs/reference/formats.md gives the bytes.
import { datedAfter } from '#anchor';
import {
  concatBytes,
  equalBytes,
  HASH_SIZE,
  leafHash,
  nodeHash,
  TILE_HEIGHT,
  TILE_WIDTH,
  toBase64,
  type ScannedBundle,
  type TiledTree,
} from '#tlog';
import { entryOf, statedTime, type OpenLog } from '../mirror/open-log.js';
import type { ProblemDetail } from '../problems/problem.js';

/** Why an index was set aside. `ahead` and `forked`: its tree is no prefix of the audited one, which fails the audit. */
export type IndexFault = 'damaged' | 'ahead' | 'forked' | 'misdated';

/**
 * Keeps one recorder's index for each log. The tree proves the entries in an index, but not that none is left out,
 * so `load` must give only what `save` was given for the same recorder.
 */
export interface IndexStore {
  load(origin: string): Uint8Array | undefined;
  /** The index is the parts, joined. */
  save(origin: string, parts: readonly Uint8Array[]): void;
  onSetAside(origin: string, fault: IndexFault): void;
}

interface IndexedLeaf {
  readonly index: number;
  readonly leaf: Uint8Array;
}

/** What stands for a subtree: its hash alone, or its two halves, or at the bottom its leaf. */
const PRUNED = 0;
const KEPT = 1;

/**
 * A recorder's entries in the full bundles of one tree, each with the hashes that lead to its bundle's. With those it is
 * proved in at most 9 hashes, where reading its bundle again takes 511: a recorder with 1% of a log is in most bundles.
 */
export class RecorderIndex {
  /** Set by `load` if the audited tree lacks what an earlier audit saw. The stored index is then evidence, and is kept. */
  conflict?: ProblemDetail;
  /** Of the tree that the stored index was made from. */
  private storedSize?: number;
  /** Of anyone's entries. Whether it is too late depends on the checkpoint and the clock, so each audit asks anew. */
  private latestTime = 0;
  private readonly records: Uint8Array[] = [];

  constructor(
    private readonly store: IndexStore,
    private readonly log: OpenLog,
  ) {}

  /** The recorder's leaves before `end`, all proved. If the stored index is of no use, `end` is 0. */
  async load(): Promise<{ end: number; leaves: readonly IndexedLeaf[] }> {
    const { origin } = this.log.checkpoint;
    const bytes = this.store.load(origin);
    try {
      if (bytes !== undefined) return await this.adopt(new Reader(bytes));
    } catch (error) {
      // A tile that cannot be had ends the audit, or a log could hide a fork by refusing it once.
      if (!(error instanceof UnusableIndex)) throw error;
      this.store.onSetAside(origin, error.fault);
      this.conflict = error.conflict;
    }
    return { end: 0, leaves: [] };
  }

  /** Takes every bundle from `end` on, in order, with the positions of the recorder's leaves in it. */
  add(bundle: ScannedBundle, positions: readonly number[]): void {
    if (bundle.id.width < TILE_WIDTH) return;
    // Times rise, so from the end only one leaf needs parsing.
    for (const leaf of bundle.leaves.toReversed()) {
      if (statedTime(leaf) > this.latestTime) this.latestTime = entryOf(leaf)?.time ?? this.latestTime;
    }
    if (positions.length === 0) return;
    const parts = [integer(bundle.id.index, 8)];
    writeSubtree(parts, bundle, TILE_HEIGHT, 0, positions);
    this.records.push(concatBytes(...parts));
  }

  /** Only once the scan has reached the end of the tree. */
  save(): void {
    const { origin, size, hash } = this.log.checkpoint;
    if (this.conflict !== undefined || size === this.storedSize) return;
    this.store.save(origin, [integer(size, 8), hash, integer(this.latestTime, 8), ...this.records]);
  }

  /** Nothing is kept until all is checked. */
  private async adopt(reader: Reader): Promise<{ end: number; leaves: IndexedLeaf[] }> {
    const { files, tree, checkpoint } = this.log;
    const head = { size: reader.integer(8), hash: reader.take(HASH_SIZE) };
    const latestTime = reader.integer(8);
    if (head.size > tree.size) {
      const sizes = { size: tree.size, indexedSize: head.size };
      throw new UnusableIndex('ahead', {
        kind: 'checkpoint_behind_index',
        location: files.location,
        ...sizes,
      });
    }
    if (!(await tree.extends(head))) {
      const fault = { kind: 'fork_from_index', size: head.size, treeHash: toBase64(head.hash) } as const;
      throw new UnusableIndex('forked', { kind: 'log_misbehaved', fault });
    }
    // Only a scan can say which entry was the first to be too late.
    if (datedAfter(latestTime, { now: Date.now(), witnessedAt: checkpoint.witnessedAt }))
      throw new UnusableIndex('misdated');

    const end = head.size - (head.size % TILE_WIDTH);
    const records = reader.rest();
    const leaves = await proveRecords(reader, tree, end);
    this.storedSize = head.size;
    this.latestTime = latestTime;
    this.records.push(records);
    return { end, leaves };
  }
}

function writeSubtree(
  parts: Uint8Array[],
  bundle: ScannedBundle,
  height: number,
  node: number,
  positions: readonly number[],
): void {
  if (positions.length === 0) {
    parts.push(integer(PRUNED, 1), bundle.tile.node(height, node));
  } else if (height === 0) {
    const leaf = bundle.leaves[node]!;
    parts.push(integer(KEPT, 1), integer(leaf.length, 2), leaf);
  } else {
    parts.push(integer(KEPT, 1));
    for (const half of [2 * node, 2 * node + 1]) {
      const below = positions.filter((position) => position >> (height - 1) === half);
      writeSubtree(parts, bundle, height - 1, half, below);
    }
  }
}

async function proveRecords(reader: Reader, tree: TiledTree, end: number): Promise<IndexedLeaf[]> {
  const leaves: IndexedLeaf[] = [];
  const hashSubtree = (height: number, index: number): Uint8Array => {
    if (reader.integer(1) === PRUNED) return reader.take(HASH_SIZE);
    if (height > 0)
      return nodeHash(hashSubtree(height - 1, index), hashSubtree(height - 1, index + 2 ** (height - 1)));
    const leaf = reader.take(reader.integer(2));
    leaves.push({ index, leaf });
    return leafHash(leaf);
  };
  for (let last = -1; reader.rest().length > 0;) {
    const bundle = reader.integer(8);
    if (bundle <= last || bundle * TILE_WIDTH >= end) throw new UnusableIndex('damaged');
    const above = await tree.tile(1, Math.floor(bundle / TILE_WIDTH));
    if (!equalBytes(hashSubtree(TILE_HEIGHT, bundle * TILE_WIDTH), above.node(0, bundle % TILE_WIDTH)))
      throw new UnusableIndex('damaged');
    last = bundle;
  }
  return leaves;
}

/** Big-endian. */
function integer(value: number, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let at = length - 1, rest = value; at >= 0; at--, rest = Math.floor(rest / 256))
    bytes[at] = rest % 256;
  return bytes;
}

class Reader {
  private offset = 0;

  constructor(private readonly bytes: Uint8Array) {}

  take(length: number): Uint8Array {
    if (this.offset + length > this.bytes.length) throw new UnusableIndex('damaged');
    return this.bytes.subarray(this.offset, (this.offset += length));
  }

  integer(length: number): number {
    return this.take(length).reduce((value, byte) => value * 256 + byte, 0);
  }

  rest(): Uint8Array {
    return this.bytes.subarray(this.offset);
  }
}

class UnusableIndex extends Error {
  constructor(
    readonly fault: IndexFault,
    readonly conflict?: ProblemDetail,
  ) {
    super(fault);
  }
}
