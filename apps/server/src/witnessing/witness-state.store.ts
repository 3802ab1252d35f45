import type { Queries } from '../storage/connections.js';

/** A token bucket's size, and how fast it fills. */
export interface Bucket {
  readonly burst: number;
  readonly perSecond: number;
}

// abs: a clock that was set back must not leave the bucket empty until it has caught up.
const LEFT = `least($2::float8, w.requests_left + $3::float8 * abs(extract(epoch FROM now() - w.counted_at))::float8)`;

export async function readRequestsLeft(queries: Queries, witness: string, bucket: Bucket): Promise<number> {
  const [row] = await queries.query<{ requests: number }>(
    `SELECT ${LEFT} AS requests FROM witness_states w WHERE witness = $1`,
    [witness, bucket.burst, bucket.perSecond],
  );
  return row?.requests ?? bucket.burst;
}

/** Undefined if no request is left, unless `insist`. */
export async function takeRequest(
  queries: Queries,
  witness: string,
  bucket: Bucket,
  insist: boolean,
): Promise<{ size: number | null } | undefined> {
  const [row] = await queries.query<{ size: number | null }>(
    `INSERT INTO witness_states AS w (witness, requests_left) VALUES ($1, $2::float8 - 1)
     ON CONFLICT (witness) DO UPDATE SET requests_left = greatest(${LEFT} - 1, least(${LEFT}, 0)), counted_at = now()
     WHERE $4 OR ${LEFT} >= 1
     RETURNING CASE WHEN size BETWEEN 0 AND 1::bigint << 52 THEN size END AS size`,
    [witness, bucket.burst, bucket.perSecond, insist],
  );
  return row;
}

/** Empties the bucket so far that the next request is due in `seconds` at the earliest. */
export async function postponeRequests(
  queries: Queries,
  witness: string,
  bucket: Bucket,
  seconds: number,
): Promise<void> {
  await queries.query(
    `UPDATE witness_states w SET requests_left = least(${LEFT}, 1 - $3::float8 * $4::float8), counted_at = now() WHERE witness = $1`,
    [witness, bucket.burst, bucket.perSecond, seconds],
  );
}

export async function storeSize(queries: Queries, witness: string, size: number): Promise<void> {
  await queries.query('UPDATE witness_states SET size = $2 WHERE witness = $1', [witness, size]);
}

export async function readDispute(queries: Queries, witness: string): Promise<string | undefined> {
  const [row] = await queries.query<{ dispute: string | null }>(
    'SELECT left(dispute, 300) AS dispute FROM witness_states WHERE witness = $1',
    [witness],
  );
  return row?.dispute ?? undefined;
}

export async function storeDispute(
  queries: Queries,
  witness: string,
  dispute: string | undefined,
): Promise<void> {
  await queries.query(
    `INSERT INTO witness_states (witness, dispute) VALUES ($1, $2)
     ON CONFLICT (witness) DO UPDATE SET dispute = excluded.dispute`,
    [witness, dispute ?? null],
  );
}
