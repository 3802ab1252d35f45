import { cpSync, existsSync, rmSync } from 'node:fs';
import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Database } from '../../../apps/server/src/storage/database.js';
import { startProxy } from '../../faults/postgres-proxy.js';
import { queryOnce } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { commands } from './manual.js';
import { laterVersion, Terminal } from './terminal.js';

// What a copy by a fixed list would get wrong. The check lets a test hold the move in the middle of its copying.
const PATH = laterVersion(`
  CREATE TABLE "a Note" (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY, gone int, "the text" text, tags text[], data jsonb,
    length int GENERATED ALWAYS AS (length("the text")) STORED, recorder int REFERENCES recorders, next bigint REFERENCES "a Note"
  );
  ALTER TABLE "a Note" DROP COLUMN gone;
  INSERT INTO "a Note" ("the text") VALUES ('from the migration');
  CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON "a Note" EXECUTE FUNCTION refuse_change();
  ALTER TABLE tiles ADD CHECK (pg_advisory_xact_lock_shared(7) IS NOT NULL);`);

const ROWS = `
  INSERT INTO "a Note" ("the text", tags, data, recorder, next)
    VALUES (E'— "q", (\\\\)\\n', '{a,NULL,""}', '{"a": [1]}', 2, 3), ('', NULL, 'null', NULL, 2);
  INSERT INTO witnessed_checkpoints (size, cosigners, note) SELECT size, '', note FROM latest_checkpoint;
  UPDATE credentials SET revoked_at = now() WHERE recorder = 1`;

async function inEmbedded(log, work) {
  const database = await Database.open({ dataFolder: log.env.HOLDFAST_DATA });
  return work((sql) => database.control.query(sql)).finally(() => database.close());
}

/** Every row of every table, and where each sequence stands. */
async function contents(query) {
  const all = {
    sequences: await query(
      `SELECT sequencename, last_value::text FROM pg_sequences WHERE schemaname = 'public' ORDER BY 1`,
    ),
  };
  const tables = await query(
    `SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'schema_migrations'`,
  );
  for (const { tablename } of tables) {
    const rows = await query(`SET TIME ZONE 'UTC'; SELECT to_jsonb(t)::text AS text FROM "${tablename}" t`);
    all[tablename] = rows.map(({ text }) => text).toSorted();
  }
  return all;
}

it('a move copies everything, survives kills, and leaves one database that can sign', async () => {
  const embedded = await Terminal.open({ PATH });
  const server = await embedded.createLog();
  for (let batch = 0; batch < 6; batch++) await embedded.grow(1000);
  embedded.bundle('run');
  await embedded.run('holdfast anchor run --run deploy/4711');
  expect(await embedded.monitoredSize()).toBe(6001);

  const DATABASE_URL = await testDatabaseUrl();
  const log = embedded.with({ DATABASE_URL });
  expect((await log.json(commands.move, 2)).code).toBe('data_folder_locked');
  await server.stop();
  const before = await inEmbedded(embedded, (query) => query(ROWS).then(() => contents(query)));

  const client = new pg.Client({ connectionString: DATABASE_URL, options: '-c TimeZone=UTC' });
  await client.connect();
  onTestFinished(() => client.end());
  const query = async (sql) => [await client.query(sql)].flat().at(-1).rows;

  await log.run('holdfast migrate');
  await query('SELECT pg_advisory_lock(7)');
  const copying = log.start(commands.move);
  const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
  await vi.waitUntil(async () => (await query(waiting)).length > 0, 30_000);
  await copying.interrupt('SIGKILL');
  await query('SELECT pg_advisory_unlock(7)');
  expect(await query('SELECT FROM entries')).toEqual([]);
  expect(existsSync(log.file('moving'))).toBe(false);

  // Killed as it sends COMMIT, which Postgres first never gets, and then does.
  const proxy = await startProxy(DATABASE_URL);
  for (const arrives of [false, true]) {
    const held = proxy.holdAt('move');
    const committing = log.with({ DATABASE_URL: proxy.url }).start(commands.move);
    const { forward, cut } = await Promise.race([held, committing.printed(/$./)]);
    if (arrives) await forward();
    await committing.interrupt('SIGKILL');
    cut();
    expect(await query('SELECT FROM log')).toHaveLength(Number(arrives));
    expect((await (arrives ? log : embedded).json('holdfast serve', 2)).code).toBe('move_unfinished');
  }
  expect(await log.run(commands.move)).toContain('the move is finished');
  expect(await contents(query)).toEqual(before);
  await expect(query('DELETE FROM entries')).rejects.toThrow('append-only');
  await expect(query('INSERT INTO "a Note" (recorder) VALUES (99)')).rejects.toThrow('foreign key');

  // The old store as it is now, when its guard cannot yet know better.
  const copy = await embedded.elsewhere();
  cpSync(log.env.HOLDFAST_DATA, copy.env.HOLDFAST_DATA, { recursive: true });
  expect(await copy.run('holdfast serve', 2)).toMatch(/Set DATABASE_URL.*#moving-to-postgres/);
  rmSync(copy.file('moved'));
  expect((await copy.json('holdfast serve', 1)).code).toBe('log_halted');
  const another = copy.with({ DATABASE_URL: await testDatabaseUrl() });
  expect((await another.json(commands.move, 2)).code).toBe('log_moved');
  await copy.serve('holdfast serve --read-only');
  expect(await copy.monitoredSize()).toBe(6001);

  await log.serve(commands.serveMoved);
  await log.grow(300);
  await log.run('holdfast recorder add another');
  await log.run('rm run.tlog-proof && holdfast verify run --recorder ci-prod --run deploy/4711');
  expect(await log.monitoredSize()).toBe(6301);
});

it('a move refuses a database that is not empty and a damaged log, and then loses nothing', async () => {
  const embedded = await Terminal.open();
  expect((await embedded.json(commands.move, 2)).code).toBe('usage');
  const log = embedded.with({ DATABASE_URL: await testDatabaseUrl() });
  expect((await log.json(commands.move, 2)).code).toBe('no_log');
  const server = await embedded.createLog();
  await embedded.grow(600);
  await server.stop();

  const sql = (text) => queryOnce(log.env.DATABASE_URL, text);
  await sql('CREATE TABLE invoices ()');
  expect(await log.run(commands.move, 2)).toContain('not empty: it holds the table invoices');
  await sql('DROP TABLE invoices');
  const other = await log.elsewhere({ DATABASE_URL: await testDatabaseUrl() });
  await other.run('holdfast init --origin other.example');
  const toOther = log.with({ DATABASE_URL: other.env.DATABASE_URL });
  expect(await toOther.run(commands.move, 2)).toContain('not empty: it holds the log other.example');

  const shiftTime = (by) =>
    inEmbedded(embedded, (query) =>
      query(
        `BEGIN; SET LOCAL session_replication_role = replica; UPDATE entries SET time = time + ${by} WHERE idx = 300; COMMIT`,
      ),
    );
  await shiftTime(1);
  expect(await log.run(commands.move, 1)).toContain('entry 300 is not the one in the tree');
  expect(await sql('SELECT FROM entries')).toEqual([]);
  await shiftTime(-1);
  expect(await log.json(commands.move)).toMatchObject({ size: 600, rows: { entries: 600, tiles: 2 } });
});
