import type { EntryQuery } from '#anchor';
import { scanEntries } from '#tlog';
import { entryOf, type OpenLog } from './open-log.js';

/** Where the entries of a root or a run may lie, at eight bytes an entry. Each hit has yet to be confirmed. */
export class EntryIndex {
  /** Random, so that nobody can choose entries whose keys collide. */
  private readonly salt = crypto.getRandomValues(new Int32Array(1))[0]!;
  private roots: Int32Array = new Int32Array(0);
  private runs: Int32Array = new Int32Array(0);
  private size = 0;

  static async build(
    { files, tree }: OpenLog,
    onProgress?: (done: number, total: number) => void,
  ): Promise<EntryIndex> {
    const index = new EntryIndex();
    for await (const { leaves } of scanEntries(files, tree)) {
      index.add(leaves);
      onProgress?.(index.size, tree.size);
    }
    return index;
  }

  /** By rising index. */
  *candidates({ root, recorder, run, after = -1 }: EntryQuery): Generator<number> {
    const ofRun = recorder !== undefined && run !== undefined;
    const text = ofRun ? `${recorder} ${run}` : root;
    const keys = (ofRun ? this.runs : this.roots).subarray(0, this.size);
    const key = text === undefined ? undefined : this.keyOf(text);
    for (let at = after + 1; at < this.size; at++) {
      if (key !== undefined) at = keys.indexOf(key, at);
      if (at < 0) return;
      yield at;
    }
  }

  /** It grows with what was read, not with what a checkpoint claims. */
  private add(leaves: readonly Uint8Array[]): void {
    const needed = this.size + leaves.length;
    if (needed > this.roots.length) {
      this.roots = grown(this.roots, 2 * needed);
      this.runs = grown(this.runs, 2 * needed);
    }
    for (const leaf of leaves) {
      const entry = entryOf(leaf);
      if (entry !== undefined) this.roots[this.size] = this.keyOf(entry.root);
      if (entry?.run !== undefined) this.runs[this.size] = this.keyOf(`${entry.recorder} ${entry.run}`);
      this.size++;
    }
  }

  /** FNV-1a. */
  private keyOf(text: string): number {
    let key = this.salt;
    for (let i = 0; i < text.length; i++) key = Math.imul(key ^ text.charCodeAt(i), 0x01000193);
    return key;
  }
}

function grown(keys: Int32Array, length: number): Int32Array {
  const larger = new Int32Array(length);
  larger.set(keys);
  return larger;
}
