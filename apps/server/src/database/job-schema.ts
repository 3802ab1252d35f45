import { createRequire } from 'node:module';
import type * as BullMQ from 'bullmq';
import type { Queries } from './session.js';

// This part alone, because loading the whole of BullMQ would hold up every start.
const load = createRequire(import.meta.url);
const { LATEST_SCHEMA_VERSION } = load('bullmq/dist/cjs/postgres/migrations/index.js') as typeof BullMQ;
const { DEFAULT_SCHEMA, runMigrations } = load('bullmq/dist/cjs/postgres/migrator.js') as typeof BullMQ;

export const JOB_SCHEMA = DEFAULT_SCHEMA;

export async function isJobSchemaCurrent(queries: Queries): Promise<boolean> {
  const ledger = `${JOB_SCHEMA}.migration`;
  if ((await queries.query('SELECT WHERE to_regclass($1) IS NOT NULL', [ledger])).length === 0) return false;
  const rows = await queries.query(`SELECT FROM ${ledger} WHERE version >= $1`, [LATEST_SCHEMA_VERSION]);
  return rows.length > 0;
}

/** BullMQ takes a lock and a transaction of its own, so `connection` must be a single one. */
export async function migrateJobSchema(connection: Queries): Promise<void> {
  await runMigrations({
    query: async <Row>(sql: string, values?: readonly unknown[]) => ({
      rows: await connection.query<Row>(sql, values),
    }),
  });
}
