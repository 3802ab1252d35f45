import type { Queries } from '../../storage/connections.js';

export interface Progress {
  /** The pass under way has read the entries before this one. At `size`, no pass is under way. */
  readonly nextIndex: number;
  readonly size: number;
  readonly wanted: boolean;
  readonly passes: number;
  /** When the last pass ended, in Unix milliseconds by this process's clock. */
  readonly finishedAt: number | undefined;
}

interface StoredKeys {
  readonly roots: number[] | null;
  readonly manifests: (number | null)[] | null;
}

export async function readProgress(queries: Queries): Promise<Progress> {
  const [row] = await queries.query<Omit<Progress, 'finishedAt'> & { ago: number | null }>(
    `SELECT greatest(next_index, 0) AS "nextIndex", size, wanted, passes,
            CASE WHEN finished_at <= now() AND isfinite(finished_at)
                 THEN extract(epoch FROM now() - finished_at)::float8 * 1000 END AS ago
     FROM self_audit WHERE only_row`,
    [],
  );
  const { ago, ...progress } = row ?? { nextIndex: 0, size: 0, wanted: true, passes: 0, ago: null };
  return { ...progress, finishedAt: ago === null ? undefined : Date.now() - ago };
}

export async function wantPass(queries: Queries): Promise<void> {
  await queries.query(
    'INSERT INTO self_audit DEFAULT VALUES ON CONFLICT (only_row) DO UPDATE SET wanted = true',
  );
}

export async function beginPass(queries: Queries, size: number): Promise<void> {
  await queries.query(
    `INSERT INTO self_audit (size, wanted) VALUES ($1, false)
     ON CONFLICT (only_row) DO UPDATE SET next_index = 0, size = $1, wanted = false`,
    [size],
  );
}

/** Does nothing if another instance has moved the pass since `from`. */
export async function advancePass(queries: Queries, from: number, to: number, size: number): Promise<void> {
  await queries.query(
    `UPDATE self_audit SET next_index = $2, size = $3, passes = passes + ($2::bigint >= $3::bigint)::integer,
       finished_at = CASE WHEN $2::bigint >= $3::bigint THEN now() ELSE finished_at END
     WHERE only_row AND greatest(next_index, 0) = $1`,
    [from, to, size],
  );
}

export async function readTileRow(
  queries: Queries,
  level: number,
  index: number,
): Promise<{ hash: Buffer; hashes: Buffer } | undefined> {
  const sql = 'SELECT hash, hashes FROM tiles WHERE level = $1 AND idx = $2';
  return (await queries.query<{ hash: Buffer; hashes: Buffer }>(sql, [level, index]))[0];
}

export async function readLookupKeys(queries: Queries, start: number, end: number): Promise<StoredKeys> {
  const [keys] = await queries.query<StoredKeys>(
    `SELECT json_agg(root_key ORDER BY idx) AS roots, json_agg(manifest_key ORDER BY idx) AS manifests
     FROM entries WHERE idx >= $1 AND idx < $2`,
    [start, end],
  );
  return keys!;
}

export async function readStoredCheckpoint(
  queries: Queries,
): Promise<{ size: number; note: string } | undefined> {
  const sql = 'SELECT size, note FROM latest_checkpoint WHERE only_row';
  return (await queries.query<{ size: number; note: string }>(sql, []))[0];
}

/** Names a row that the head does not cover. One statement, so that an append is seen whole or not at all. */
export async function findStrayRow(queries: Queries): Promise<string | undefined> {
  const entry = (where: string): string =>
    `(SELECT 'entry ' || idx AS name FROM entries WHERE ${where} ORDER BY idx LIMIT 1)`;
  const tile = (where: string): string =>
    `(SELECT format('tile %s of level %s', idx, level) AS name FROM tiles WHERE ${where} ORDER BY level, idx LIMIT 1)`;
  const [row] = await queries.query<{ name: string }>(
    `SELECT stray.name FROM head CROSS JOIN LATERAL (
       ${entry('idx < 0')} UNION ALL ${entry('idx >= head.size')}
       UNION ALL ${tile('level < 0')} UNION ALL ${tile('level > 6')}
       UNION ALL SELECT name FROM generate_series(0, 6) height CROSS JOIN LATERAL (
         ${tile('level = height AND idx < 0')}
         UNION ALL ${tile('level = height AND idx >= head.size >> (8 * height + 8)')}
       ) outside
     ) stray WHERE only_row LIMIT $1`,
    [1],
  );
  return row?.name;
}
