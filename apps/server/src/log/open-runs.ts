import { LRUCache } from 'lru-cache';
import { isMark, sealSlotOf } from '#anchor';
import type { StoredEntry } from './entry.store.js';

/** With the longest names they take about 45 MB. */
export const MAX_OPEN_RUNS = 65_536;

/**
 * The latest mark of each run that has no seal, as far as this instance knows. It is only a guess, which saves a
 * look-up: the append that relies on it has the database confirm it.
 */
export class OpenRuns {
  private readonly marks = new LRUCache<string, number>({ max: MAX_OPEN_RUNS });

  /** `sealSlot` stands for the run. */
  latestMark(sealSlot: string): number | undefined {
    return this.marks.get(sealSlot);
  }

  /** Takes entries of the committed tree, in their order. */
  add(entries: readonly StoredEntry[]): void {
    for (const { index, entry } of entries) {
      if (isMark(entry)) this.marks.set(sealSlotOf(entry), index);
      else if (entry.previous !== undefined) this.marks.delete(sealSlotOf(entry));
    }
  }
}
