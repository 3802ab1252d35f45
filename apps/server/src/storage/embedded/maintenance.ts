import type { Queries } from '../connections.js';

/** What a start after a crash may have to replay, beyond what came since the last maintenance. */
const CHECKPOINT_AFTER_BYTES = 16 * 2 ** 20;

// Autovacuum's three reasons: dead rows, new rows, and transaction ids that near wraparound.
const TABLES_TO_VACUUM = `
  SELECT oid::regclass::text AS name, age(relfrozenxid) > 150000000 AS old
  FROM pg_class
  WHERE relkind IN ('r', 't', 'm')
    AND (pg_stat_get_dead_tuples(oid) > 500 + 0.2 * reltuples
      OR pg_stat_get_ins_since_vacuum(oid) > 10000 + 0.2 * reltuples
      OR age(relfrozenxid) > 150000000)`;

/** Does the work of autovacuum and of the checkpointer, which PGlite lacks, as far as there is any. */
export async function maintain(queries: Queries): Promise<void> {
  await queries.query('SELECT pg_stat_force_next_flush()');
  // One table a statement, so that appends get their turn in between.
  for (const { name, old } of await queries.query<{ name: string; old: boolean }>(TABLES_TO_VACUUM)) {
    await queries.query(`VACUUM (FREEZE ${old}) ${name}`);
  }
  const due = await queries.query(
    'SELECT 1 FROM pg_control_checkpoint() WHERE pg_current_wal_insert_lsn() - redo_lsn > $1',
    [CHECKPOINT_AFTER_BYTES],
  );
  if (due.length > 0) await queries.query('CHECKPOINT');
}
