// Everything here goes by Postgres's catalog, so that it also copies what later migrations add.
import type { Queries } from '../../storage/connections.js';
import { JOB_SCHEMA } from '../../storage/job-schema.js';

/** Of the source's disk. A batch is never less than one page, which holds at most 291 rows. */
const BATCH_BYTES = 512 * 1024;

/** Names are quoted, and qualified only where the search path does not find them. */
export interface Table {
  readonly name: string;
  /** Those that take a value, with commas between them. */
  readonly columns: string;
}

// Jobs are made anew at each start, and each database keeps its own record of migrations.
const IS_COPIED = `relnamespace::regnamespace::text !~ '^(pg_.*|information_schema|${JOB_SCHEMA})$'
  AND relname <> 'schema_migrations'`;

export function listTables(source: Queries): Promise<Table[]> {
  return source.query<Table>(
    `SELECT oid::regclass::text AS name,
            (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
             WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') AS columns
     FROM pg_class WHERE relkind = 'r' AND ${IS_COPIED} ORDER BY 1`,
  );
}

/** The connection's role, if it neither owns Holdfast's tables nor, where there are none yet, could make them. */
export async function findLesserRole(target: Queries): Promise<string | undefined> {
  const [row] = await target.query<{ name: string }>(
    `SELECT current_user AS name WHERE NOT coalesce(
       (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass('schema_migrations')),
       has_database_privilege(current_database(), 'CREATE'))`,
  );
  return row?.name;
}

/** A table that is not Holdfast's, in a schema that Holdfast has never migrated. */
export async function findForeignTable(target: Queries): Promise<string | undefined> {
  const [row] = await target.query<{ name: string }>(
    `SELECT tablename AS name FROM pg_tables
     WHERE schemaname = current_schema() AND to_regclass('schema_migrations') IS NULL LIMIT 1`,
  );
  return row?.name;
}

/** Also the remains of a log, such as a restore that stopped half way. */
export async function holdsLogRows(target: Queries): Promise<boolean> {
  const tests = ['log', 'head', 'entries', 'tiles', 'recorders'].map(
    (name) => `EXISTS (SELECT FROM ${name})`,
  );
  return (await target.query(`SELECT WHERE ${tests.join(' OR ')}`)).length > 0;
}

export async function lockTables(transaction: Queries, tables: readonly Table[]): Promise<void> {
  await transaction.query(`LOCK ${namesOf(tables)}`);
}

/** Replaces all that the tables hold, which is at most what their migrations put there. Returns each one's rows. */
export async function copyTables(
  source: Queries,
  transaction: Queries,
  tables: readonly Table[],
  onProgress: (done: number, total: number) => void,
): Promise<Record<string, number>> {
  const rows: Record<string, number> = {};
  for (const { name } of tables) rows[name] = await countRows(source, name);
  const total = Object.values(rows).reduce((sum, count) => sum + count, 0);
  let done = 0;

  const rules = await listRules(transaction, tables);
  for (const { lift } of rules) await transaction.query(lift);
  await transaction.query(`TRUNCATE ${namesOf(tables)}`);
  for (const { name, columns } of tables) {
    for await (const batch of readBatches(source, name)) {
      await transaction.query(
        `INSERT INTO ${name} (${columns}) OVERRIDING SYSTEM VALUE SELECT ${columns} FROM unnest($1::${name}[])`,
        [batch],
      );
      onProgress((done += batch.length), total);
    }
    const copied = await countRows(transaction, name);
    if (copied !== rows[name]) throw new Error(`${copied} of the ${rows[name]} rows of ${name} were copied`);
  }
  for (const { restore } of rules) await transaction.query(restore);
  await copySequences(source, transaction);
  await transaction.query(`ANALYZE ${namesOf(tables)}`);
  return rows;
}

/** No version of Holdfast signs a head without its MAC, wherever the database is later copied to. */
export async function eraseHeadMac(source: Queries): Promise<void> {
  await source.query(`UPDATE head SET mac = '' WHERE only_row`);
}

/** Rows as text, by ranges of pages. Nothing else writes to the source, so this needs no long transaction. */
async function* readBatches(source: Queries, table: string): AsyncGenerator<string[]> {
  const [size] = await source.query<{ pages: number; bytes: number }>(
    `SELECT pg_relation_size($1) / current_setting('block_size')::int AS pages, pg_table_size($1) AS bytes`,
    [table],
  );
  const { pages, bytes } = size!;
  const step = Math.ceil((BATCH_BYTES * pages) / bytes);
  for (let page = 0; page < pages; page += step) {
    const rows = await source.query<{ text: string }>(
      `SELECT ROW(copied.*)::text AS text FROM ONLY ${table} copied WHERE ctid >= $1::tid AND ctid < $2::tid`,
      [`(${page},0)`, `(${page + step},0)`],
    );
    yield rows.map(({ text }) => text);
  }
}

/** Foreign keys would dictate an order, and triggers have already had their say in the source. */
function listRules(target: Queries, tables: readonly Table[]): Promise<{ lift: string; restore: string }[]> {
  return target.query(
    `SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS lift,
            format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) AS restore
     FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY ($1::regclass[])
     UNION ALL
     SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),
            format('ALTER TABLE %s ENABLE %s TRIGGER %I', tgrelid::regclass, CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname)
     FROM pg_trigger WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgrelid = ANY ($1::regclass[])`,
    [tables.map(({ name }) => name)],
  );
}

async function copySequences(source: Queries, target: Queries): Promise<void> {
  const sequences = await source.query<{ name: string }>(
    `SELECT oid::regclass::text AS name FROM pg_class WHERE relkind = 'S' AND ${IS_COPIED}`,
  );
  for (const { name } of sequences) {
    const [state] = await source.query<{ value: string; called: boolean }>(
      `SELECT last_value::text AS value, is_called AS called FROM ${name}`,
    );
    await target.query('SELECT setval($1, $2, $3)', [name, state!.value, state!.called]);
  }
}

async function countRows(queries: Queries, table: string): Promise<number> {
  return (await queries.query<{ count: number }>(`SELECT count(*) FROM ONLY ${table}`))[0]!.count;
}

function namesOf(tables: readonly Table[]): string {
  return tables.map(({ name }) => name).join(', ');
}
