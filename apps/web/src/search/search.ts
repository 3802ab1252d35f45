import { maskTokens, type EntryPage, type EntryQuery } from '#anchor';
import type { ServedLog } from '../log/served-log.js';
import { guessQueries, readSearch } from './queries.js';

export const PAGE_LENGTH = 25;
/** The latest entries tell which recorders are at work. */
const LATEST = 256;

export interface Match {
  /** Absent for an entry that was found by its number. */
  readonly query?: EntryQuery;
  readonly page: EntryPage;
}

/** The first page for each meaning of the text that has any entries. */
export async function search(log: ServedLog, text: string): Promise<Match[]> {
  const { index, queries, bareRun } = readSearch(maskTokens(text));
  const guesses = bareRun === undefined ? [] : await guess(log, bareRun);
  const matches = await Promise.all<Match>([
    ...(index === undefined ? [] : [log.range(index, 1).then((entries) => ({ page: { entries } }))]),
    ...[...queries, ...guesses].map(async (query) => ({
      query,
      page: await log.reader.listEntries({ ...query, limit: PAGE_LENGTH }),
    })),
  ]);
  return matches.filter(({ page }) => page.entries.length > 0);
}

async function guess(log: ServedLog, run: string): Promise<EntryQuery[]> {
  const { size } = await log.latestCheckpoint();
  const count = Math.min(size, LATEST);
  const latest = await log.range(size - count, count);
  return guessQueries(run, latest.map(({ entry }) => entry).toReversed());
}
