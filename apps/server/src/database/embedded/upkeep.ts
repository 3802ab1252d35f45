import type { Queries } from '../session.js';

/** PGlite has neither autovacuum nor a checkpointer. */
export async function upkeep(queries: Queries): Promise<void> {
  const [{ bytes }] = (await queries.query(
    'SELECT (pg_current_wal_insert_lsn() - redo_lsn)::int8 AS bytes FROM pg_control_checkpoint()',
  )) as [{ bytes: number }];
  if (bytes < 16 * 2 ** 20) return;
  await queries.query('VACUUM');
  await queries.query('CHECKPOINT');
}
