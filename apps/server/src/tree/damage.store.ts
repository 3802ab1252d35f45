import type { Queries } from '../database/database.js';
import { MAX_KNOWN_DAMAGE, type Damage } from './halt.js';

export function readDamage(queries: Queries): Promise<Damage[]> {
  // The bounds keep a forged row within what a number and a message can hold.
  return queries.query<Damage>(
    `SELECT block, left(cause, 300) AS cause FROM damage
     WHERE block BETWEEN -1 AND 1::bigint << 52 ORDER BY block LIMIT $1`,
    [MAX_KNOWN_DAMAGE],
  );
}

export async function storeDamage(queries: Queries, { block, cause }: Damage): Promise<void> {
  await queries.query(
    `INSERT INTO damage (block, cause)
     SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM damage WHERE block = $1 AND cause = $2)
     ON CONFLICT (block) DO UPDATE SET cause = excluded.cause`,
    [block, cause],
  );
}

export async function deleteDamage(queries: Queries, { block }: Damage): Promise<void> {
  await queries.query('DELETE FROM damage WHERE block = $1', [block]);
}
