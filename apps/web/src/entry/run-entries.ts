import type { ListedEntry } from '#anchor';
import type { ServedLog } from '../log/served-log.js';

/** From each end of a run. It is the most that one request gives. */
const END_LENGTH = 1000;
export const NEIGHBOURS = 5;

export interface RunEntries {
  /** By rising index. */
  readonly entries: readonly ListedEntry[];
  /** Where the run is too long to read whole: the times between which entries are missing. */
  readonly gap?: readonly [number, number];
}

/** A run's entries or, of a long run, those at both ends and around the one that is shown. */
export async function readRunEntries({ reader }: ServedLog, shown: ListedEntry): Promise<RunEntries> {
  const run = { recorder: shown.entry.recorder, run: shown.entry.run };
  const start = await reader.listEntries({ ...run, limit: END_LENGTH });
  const pages = [start];
  let gap: RunEntries['gap'];
  if (start.next !== undefined) {
    const end = await reader.listEntries({ ...run, after: start.next, order: 'newest', limit: END_LENGTH });
    pages.push(end);
    if (end.next !== undefined) {
      const [from = shown, to = shown] = [start.entries.at(-1), end.entries.at(-1)];
      gap = [from.entry.time, to.entry.time];
      const around = await Promise.all([
        reader.listEntries({ ...run, before: shown.index, order: 'newest', limit: NEIGHBOURS }),
        reader.listEntries({ ...run, after: shown.index, limit: NEIGHBOURS }),
      ]);
      pages.push(...around);
    }
  }
  const all = [...pages.flatMap(({ entries }) => entries), shown];
  const byIndex = new Map(all.map((listed) => [listed.index, listed]));
  return { entries: [...byIndex.values()].sort((a, b) => a.index - b.index), gap };
}
