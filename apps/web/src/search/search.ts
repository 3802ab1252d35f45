import { maskTokens, type EntryQuery, type ListedEntry } from '#anchor';
import type { Cursor, Order } from '../address.js';
import type { ServedLog } from '../log/served-log.js';
import { readSearch } from './queries.js';

const PAGE_LENGTH = 25;
/** So many of the latest entries are read to learn how a run's name is spelled. */
const LATEST = 256;

export interface ResultPage {
  /** In the order that was asked for. */
  readonly entries: readonly ListedEntry[];
  readonly previous?: Cursor;
  readonly next?: Cursor;
}

export interface Match {
  /** Absent for an entry that was found by its number. */
  readonly query?: EntryQuery;
  readonly page: ResultPage;
}

/** The first page for each meaning of the text that has any entries. If one request fails, it gives nothing. */
export async function search(log: ServedLog, text: string, order: Order): Promise<Match[]> {
  const { index, queries } = readSearch(maskTokens(text));
  const firstPages = (asked: readonly EntryQuery[]): Promise<Match>[] =>
    asked.map(async (query) => ({ query, page: await readPage(log, query, order) }));
  const found = async (matches: Promise<Match>[]): Promise<Match[]> =>
    (await Promise.all(matches)).filter(({ page }) => page.entries.length > 0);
  const matches = await found([
    ...(index === undefined ? [] : [log.range(index, 1).then((entries) => ({ page: { entries } }))]),
    ...firstPages(queries),
  ]);
  return matches.length > 0 ? matches : found(firstPages(await respell(log, queries)));
}

/** A cursor is an index, so a page keeps its entries while the log grows. */
export async function readPage(
  log: ServedLog,
  query: EntryQuery,
  order: Order,
  cursor?: Cursor,
): Promise<ResultPage> {
  const towards = cursor === undefined ? order : 'after' in cursor ? 'oldest' : 'newest';
  const { entries, next } = await log.reader.listEntries({
    ...query,
    ...cursor,
    order: towards,
    limit: PAGE_LENGTH,
  });
  const [ahead, behind] =
    towards === 'oldest' ? (['after', 'before'] as const) : (['before', 'after'] as const);
  const onward = next === undefined ? undefined : ({ [ahead]: next } as Cursor);
  const back = cursor && entries[0] && ({ [behind]: entries[0].index } as Cursor);
  return towards === order
    ? { entries, previous: back, next: onward }
    : { entries: entries.toReversed(), previous: onward, next: back };
}

/** The same runs, with the capitals that they have among the latest entries. */
async function respell(log: ServedLog, queries: readonly EntryQuery[]): Promise<EntryQuery[]> {
  const named = queries.filter(({ run }) => run !== undefined && run === run.toLowerCase());
  if (named.length === 0) return [];
  const { entries } = await log.reader.listEntries({ order: 'newest', limit: LATEST });
  const runs = [...new Set(entries.map(({ entry }) => entry.run))];
  return named.flatMap((query) =>
    runs
      .filter((run) => run !== query.run && run?.toLowerCase() === query.run)
      .map((run) => ({ ...query, run })),
  );
}
