import { Injectable } from '@nestjs/common';
import { formatEntry } from '#anchor';
import { equalBytes, leafHash, type TiledTree } from '#tlog';
import { blockOfEntry, Halt } from '../tree/halt.js';
import type { StoredEntry } from './entry.store.js';

export interface CheckedEntry extends StoredEntry {
  /** The leaf, whose hash is in the tree at this index. */
  readonly text: string;
}

/** Stands between the database and every use of an entry: one that is not the tree's halts the log. */
@Injectable()
export class EntryChecker {
  constructor(private readonly halt: Halt) {}

  check(tree: TiledTree, stored: readonly StoredEntry[]): Promise<CheckedEntry[]> {
    return this.halt.onDamage(async () => {
      const checked: CheckedEntry[] = [];
      for (const { index, entry } of stored) {
        const text = formatEntry(entry);
        const inTree =
          index >= 0 && index < tree.size && equalBytes(leafHash(text), await tree.leafHash(index));
        if (!inTree)
          throw this.halt.damaged({
            block: blockOfEntry(index),
            cause: `entry ${index} is not the one in the tree`,
          });
        checked.push({ index, entry, text });
      }
      return checked;
    });
  }

  /** As `check`, for what should be every entry from `start` up to `end`. */
  async checkRange(
    tree: TiledTree,
    stored: readonly StoredEntry[],
    start: number,
    end: number,
  ): Promise<CheckedEntry[]> {
    for (let index = start; index < end; index++) {
      if (stored[index - start]?.index !== index) {
        throw this.halt.damaged({ block: blockOfEntry(index), cause: `entry ${index} is missing` });
      }
    }
    return this.check(tree, stored);
  }
}
