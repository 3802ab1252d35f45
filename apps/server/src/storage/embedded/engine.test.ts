import fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { openDatabase, scratchFolder } from '../../../../../test/support/open-database.js';
import { DatabaseUnavailableError } from '../connections.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

async function openWithTable(options) {
  const database = await openDatabase(options);
  await database.control.query('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (0)');
  return database;
}
const insert = (database, id) => database.writer.query('INSERT INTO items VALUES ($1)', [id]);
const ids = async (database) =>
  (await database.readers.query('SELECT id FROM items ORDER BY id')).map(({ id }) => id);

it('syncs the write-ahead log before it answers each commit', async () => {
  const dataFolder = scratchFolder();
  const database = await openWithTable({ dataFolder });
  const wal = join(dataFolder, 'database/pg_wal');
  const segments = fs.readdirSync(wal).map((name) => fs.statSync(join(wal, name)).ino);
  const fsync = vi.spyOn(fs, 'fsyncSync');
  for (const id of [1, 2, 3]) {
    await insert(database, id);
    expect(fsync).toHaveBeenCalledTimes(id);
    expect(segments).toContain(fs.fstatSync(fsync.mock.lastCall[0]).ino);
  }
});

it.each([
  ['writeSync', 'ENOSPC', /No space left/],
  ['fsyncSync', 'EIO', /I\/O error/],
])('acknowledges nothing while %s fails with %s, and then recovers by itself', async (call, code, reason) => {
  const database = await openWithTable();
  await insert(database, 1);
  const failing = vi.spyOn(fs, call).mockImplementation(() => {
    throw Object.assign(new Error(code), { code });
  });
  await expect(insert(database, 2)).rejects.toThrow(reason);
  await expect(insert(database, 3)).rejects.toThrow(DatabaseUnavailableError);
  failing.mockRestore();
  await vi.waitFor(() => insert(database, 4), { timeout: 30_000, interval: 200 });
  // The outcome of the commit that failed is unknown.
  expect((await ids(database)).filter((id) => id !== 2)).toEqual([0, 1, 4]);
});

it('keeps the write-ahead log and a much-updated row small', async () => {
  const dataFolder = scratchFolder();
  const database = await openDatabase({ dataFolder });
  const { writer } = database;
  await writer.query(`CREATE TABLE head (n int); INSERT INTO head VALUES (0);
    CREATE TABLE bulk (body text); ALTER TABLE bulk ALTER body SET STORAGE EXTERNAL`);
  for (let round = 0; round < 8; round++) {
    await writer.query('DO $$ BEGIN FOR i IN 1..1000 LOOP UPDATE head SET n = i; END LOOP; END $$');
    await writer.query(`TRUNCATE bulk; INSERT INTO bulk VALUES (repeat('x', 17000000))`);
    await database.maintain();
  }
  const [sizes] = await writer.query(`SELECT pg_relation_size('head') AS head,
    (SELECT sum(size)::int8 FROM pg_ls_waldir()) AS wal, pg_stat_get_vacuum_count('head'::regclass) AS vacuums`);
  expect(sizes.head).toBeLessThanOrEqual(10 * 8192);
  expect(sizes.vacuums).toBeGreaterThan(0);
  expect(sizes.wal).toBeLessThanOrEqual(80 * 2 ** 20);
});

it('ends a transaction that waits for another connection, rather than hang', async () => {
  const database = await openWithTable();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const stuck = database.writer.transaction(async (tx) => {
    await tx.query('INSERT INTO items VALUES (1)');
    while (vi.getTimerCount() === 0) await new Promise(setImmediate);
    vi.advanceTimersByTime(10_000);
    vi.useRealTimers();
    await ids(database);
  });
  await expect(stuck).rejects.toThrow(/idle for too long/);
  expect(await ids(database)).toEqual([0]);
});

it('opens read-only what exists, ignoring variables meant for a server', async () => {
  const dataFolder = scratchFolder();
  await expect(openDatabase({ dataFolder, readOnly: true })).rejects.toMatchObject({ code: 'schema_absent' });
  await (await openWithTable({ dataFolder })).close();
  vi.stubEnv('PGSSLMODE', 'require').stubEnv('PGOPTIONS', '-c search_path=nowhere');
  const database = await openDatabase({ dataFolder, readOnly: true });
  expect(await ids(database)).toEqual([0]);
  await expect(insert(database, 1)).rejects.toThrow(/read-only/);
});

it('refuses a damaged database, and leaves it as it is', async () => {
  const dataFolder = scratchFolder();
  await (await openWithTable({ dataFolder })).close();
  fs.writeFileSync(join(dataFolder, 'database/global/pg_control'), Buffer.alloc(8192));
  await expect(openDatabase({ dataFolder })).rejects.toMatchObject({ code: 'database_unusable' });
  fs.rmSync(join(dataFolder, 'database/PG_VERSION'));
  await expect(openDatabase({ dataFolder })).rejects.toThrow(/no whole database/);
  expect(fs.existsSync(join(dataFolder, 'database/base'))).toBe(true);
});

it('names the cause when the disk is full as the database is created', async () => {
  vi.spyOn(fs, 'writeSync').mockImplementation(() => {
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  });
  await expect(openDatabase()).rejects.toThrow(/did not start: .*no space left on device.*\. Check/);
});
