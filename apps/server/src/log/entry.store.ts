import { hash } from 'node:crypto';
import type { Entry } from '#anchor';
import type { Queries } from '../storage/connections.js';

/** An entry as the database has it. It is trusted only once its hash is found in the tree. */
export interface StoredEntry {
  readonly index: number;
  readonly entry: Entry;
}

export interface EntryFilter {
  readonly root?: string;
  readonly recorder?: string;
  readonly run?: string;
  /** Needs `root`. */
  readonly manifest?: string;
}

/** By rising index from `after`, which is −1 to start at the first entry, or by falling index from `before`. */
export type Page = { readonly limit: number } & ({ readonly after: number } | { readonly before: number });

interface EntryRow {
  idx: number;
  time: number;
  previous: number | null;
  recorder: string;
  run: string | null;
  events: number | null;
  root: string;
  manifest: string | null;
  signature: Buffer | null;
}

/** Runs a query whose `from` clause yields rows of `entries` under the name `e`. */
export async function selectEntries(
  queries: Queries,
  from: string,
  values: readonly unknown[],
): Promise<StoredEntry[]> {
  const rows = await queries.query<EntryRow>(
    `SELECT e.idx, e.time, e.previous, (SELECT name FROM recorders WHERE id = e.recorder) AS recorder, e.run, e.events,
            encode(e.root, 'hex') AS root, encode(e.manifest, 'hex') AS manifest, e.signature
     FROM ${from}`,
    values,
  );
  return rows.map((row) => ({
    index: row.idx,
    entry: {
      time: row.time,
      previous: row.previous ?? undefined,
      recorder: row.recorder,
      run: row.run ?? undefined,
      events: row.events ?? undefined,
      root: row.root,
      manifest: row.manifest ?? undefined,
      signature: row.signature?.toString('base64'),
    },
  }));
}

export function readEntryRange(queries: Queries, start: number, end: number): Promise<StoredEntry[]> {
  return selectEntries(queries, 'entries e WHERE e.idx >= $1 AND e.idx < $2 ORDER BY e.idx', [start, end]);
}

export function readRecorderEntries(queries: Queries, recorder: string, page: Page): Promise<StoredEntry[]> {
  const { from, beyond, order } = directionOf(page);
  const key = '(recorder::bigint << 40) + (idx >> 8)';
  const [firstBlock, endBlock] =
    'after' in page ? ['($2::bigint + 1) >> 8', '1::bigint << 40'] : ['0', '($2::bigint + 255) >> 8'];
  const keyOf = (block: string): string => `(r.id::bigint << 40) + least(${block}, 1::bigint << 40)`;
  // The index orders blocks of 256 entries, not the entries within: a block more at each end covers the page.
  return selectEntries(
    queries,
    `recorders r CROSS JOIN LATERAL (
       SELECT * FROM entries WHERE ${key} >= ${keyOf(firstBlock)} AND ${key} < ${keyOf(endBlock)}
       ORDER BY ${key} ${order} LIMIT $3::integer + 512
     ) e WHERE r.name = $1 AND e.idx ${beyond} $2 ORDER BY e.idx ${order} LIMIT $3`,
    [recorder, from, page.limit],
  );
}

/**
 * The seals, or the marks, that fit a filter with a run or a root. Each index ends in (recorder, idx), so the
 * cost grows with the recorders that hold a key, and not with the entries that share it.
 */
export function findEntries(
  queries: Queries,
  keys: LookupKeys,
  kind: 'seal' | 'mark',
  { root, recorder, run, manifest }: EntryFilter,
  page: Page,
): Promise<StoredEntry[]> {
  const { from, beyond, within, order } = directionOf(page);
  const values: unknown[] = [from, page.limit];
  const bind = (value: unknown): string => `$${values.push(value)}`;
  const isKind = kind === 'seal' ? 'events IS NULL' : 'events IS NOT NULL';

  let indexed: string;
  if (run !== undefined) indexed = `run = ${bind(run)} AND ${isKind}`;
  else if (manifest !== undefined) indexed = `manifest_key = ${bind(keys.manifest(root!, manifest))}`;
  else indexed = `root_key = ${bind(keys[kind](root!))}`;

  const confirmed = [isKind];
  if (root !== undefined) confirmed.push(`root = decode(${bind(root)}, 'hex')`);
  if (manifest !== undefined) confirmed.push(`manifest = decode(${bind(manifest)}, 'hex')`);

  const holders =
    recorder === undefined
      ? `WITH RECURSIVE holder(id) AS (
           SELECT 0 UNION ALL
           SELECT (SELECT recorder FROM entries WHERE ${indexed} AND recorder > holder.id ORDER BY recorder LIMIT 1)
           FROM holder WHERE id IS NOT NULL
         ) SELECT id FROM holder WHERE id > 0`
      : `SELECT id FROM recorders WHERE name = ${bind(recorder)}`;

  // A range on (recorder, idx), where an equality would let the planner walk the primary key instead.
  return selectEntries(
    queries,
    `(${holders}) holder CROSS JOIN LATERAL (
       SELECT * FROM entries
       WHERE ${indexed} AND (recorder, idx) ${beyond} (holder.id, $1) AND recorder ${within} holder.id
         AND ${confirmed.join(' AND ')}
       ORDER BY recorder ${order}, idx ${order} LIMIT $2
     ) e ORDER BY e.idx ${order} LIMIT $2`,
    values,
  );
}

function directionOf(page: Page): { from: number; beyond: string; within: string; order: string } {
  return 'after' in page
    ? { from: page.after, beyond: '>', within: '<=', order: 'ASC' }
    : { from: page.before, beyond: '<', within: '>=', order: 'DESC' };
}

/**
 * The texts of a range of entries, printed by the database as one value, which costs this process 15 µs an entry
 * instead of 22. Like all that the database says, they are trusted only once their hashes are found in the tree.
 */
export function readEntryTexts(queries: Queries, start: number, end: number): Promise<string[]> {
  return selectTexts(queries, '', start, end);
}

/** As above, from `start` up to the head. If those are more than `limit`, it reads none. */
export function readNewEntryTexts(queries: Queries, start: number, limit: number): Promise<string[]> {
  return selectTexts(queries, 'AND (SELECT size FROM head WHERE only_row) <= $2', start, start + limit);
}

async function selectTexts(
  queries: Queries,
  condition: string,
  start: number,
  end: number,
): Promise<string[]> {
  const [row] = await queries.query<{ texts: string | null }>(
    `SELECT array_to_string(ARRAY(
       SELECT concat(
         E'holdfast/entry/v1\\ntime ', e.time, E'\\nprevious ' || e.previous,
         E'\\nrecorder ', (SELECT name FROM recorders WHERE id = e.recorder),
         E'\\nrun ' || e.run, E'\\nevents ' || e.events, E'\\nroot ', encode(e.root, 'hex'),
         E'\\nmanifest ' || encode(e.manifest, 'hex'),
         E'\\nsignature ' || replace(encode(e.signature, 'base64'), E'\\n', ''), E'\\n')
       FROM entries e WHERE e.idx >= $1 AND e.idx < $2 ${condition} ORDER BY e.idx
     ), E'\\t') AS texts`,
    [start, end],
  );
  return row?.texts?.split('\t') ?? [];
}

/**
 * Four-byte index keys for roots and manifests. They are salted, so entries that share a prefix do not
 * share a key; and short, so every hit is confirmed against the entry.
 */
export class LookupKeys {
  constructor(private readonly salt: string) {}

  seal(root: string): number {
    return this.key('s', root);
  }

  /** Apart from seals: every run with one seed opens on the same root. */
  mark(root: string): number {
    return this.key('m', root);
  }

  manifest(root: string, manifest: string): number {
    return this.key('f', root + manifest);
  }

  private key(kind: string, digits: string): number {
    // The first four bytes, as Postgres's signed integer. Parsing them from hex takes 0.3 µs more.
    const bytes = hash('sha256', this.salt + kind + digits, 'binary');
    return (
      (bytes.charCodeAt(0) << 24) |
      (bytes.charCodeAt(1) << 16) |
      (bytes.charCodeAt(2) << 8) |
      bytes.charCodeAt(3)
    );
  }
}
