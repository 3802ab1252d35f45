import { randomBytes } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { LogClient } from '#client';
import { migrate } from '../../apps/server/src/storage/migrations.js';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { startLog } from '../support/log-process.js';
import { startMockWitness } from '../support/mock-witness.js';
import { openDatabase } from '../support/open-database.js';
import { queryOnce } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { expectEventually, submit } from '../support/watched-log.js';
import { witnessFlags } from '../support/witness-file.js';

const dataFolder = join(temporaryFolder(), 'data');
const newRoot = () => randomBytes(32).toString('hex');
let superuser, owner, runtime;

/** Its name needs quoting. */
async function newRole(options = '') {
  const name = `Role-${randomBytes(4).toString('hex')}`;
  await queryOnce(superuser, `CREATE ROLE "${name}" LOGIN ${options}`);
  const url = Object.assign(new URL(superuser), { username: name }).href;
  return { name, url, env: { DATABASE_URL: url } };
}

beforeAll(async () => {
  superuser = await testDatabaseUrl();
  [owner, runtime] = [await newRole(), await newRole()];
  const database = new URL(superuser).pathname.slice(1);
  await queryOnce(
    superuser,
    `ALTER DATABASE ${database} OWNER TO "${owner.name}";
     REVOKE ALL ON DATABASE ${database} FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC;
     ALTER DEFAULT PRIVILEGES FOR ROLE "${owner.name}" REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC`,
  );
  const init = await holdfast(['init', '--data', dataFolder, '--runtime-role', runtime.name], owner);
  if (init.status !== 0) throw new Error(init.stderr);
});

it('serves whole: appends, administration, cosigning, the self-audit and ending a stalled session', async () => {
  const witness = await startMockWitness('a');
  const flags = witnessFlags(join(temporaryFolder(), 'witnesses.txt'), { witness });
  const log = await startLog({
    dataFolder,
    env: runtime.env,
    flags: [...flags, '--self-audit-interval', '1'],
  });
  onTestFinished(() => log.remove());
  const recorder = (...args) => holdfast(['recorder', ...args, '--data', dataFolder, '--json']);
  const { token } = (await recorder('add', 'ci')).json;
  const client = new LogClient({ trust: await (await fetch(`${log.url}/trust`)).text(), token });
  expect(await submit(log, 260, token)).toBe(201);
  expect((await fetch(`${log.url}/readyz`)).status).toBe(200);

  const stalled = new pg.Client({ connectionString: runtime.url, application_name: 'holdfast writer' });
  await stalled.on('error', () => {}).connect();
  await stalled.query('BEGIN; SELECT FROM head FOR UPDATE');
  await client.anchor({ root: newRoot() });
  await expectEventually(() => log.stderr).toContain('had stalled');

  await queryOnce(superuser, `INSERT INTO damage (block, cause) VALUES (0, 'forged')`);
  await expectEventually(() => queryOnce(superuser, 'SELECT FROM damage')).toEqual([]);
  await expectEventually(() =>
    queryOnce(superuser, 'SELECT FROM self_audit WHERE next_index = 261'),
  ).toHaveLength(1);
  expect((await recorder('set-rate', 'ci', '5')).status).toBe(0);
  expect((await recorder('revoke', 'ci')).status).toBe(0);
  await log.stop();
  expect(log.stderr).not.toMatch(/permission denied|failed/);
});

it.each([
  ...['entries', 'tiles', 'log', 'recorders', 'credentials', 'witnessed_checkpoints', 'head'].flatMap(
    (table) => [
      `DELETE FROM ${table}`,
      `TRUNCATE ${table} CASCADE`,
      `ALTER TABLE ${table} DISABLE TRIGGER USER`,
      `DROP TABLE ${table} CASCADE`,
    ],
  ),
  'UPDATE entries SET time = 0',
  'UPDATE tiles SET hash = hash',
  'UPDATE log SET lookup_salt = lookup_salt',
  'UPDATE recorders SET name = name',
  'UPDATE recorders SET kind = kind',
  'UPDATE credentials SET mac = mac',
  'DELETE FROM lost_checkpoint',
  'DELETE FROM schema_migrations',
  'DELETE FROM bullmq.migration',
  'SET session_replication_role = replica',
  'DROP FUNCTION refuse_change CASCADE',
  'CREATE TABLE public.planted ()',
  'CREATE TABLE bullmq.planted ()',
])('may not %s', async (sql) => {
  await expect(queryOnce(runtime.url, sql)).rejects.toMatchObject({ code: '42501' });
});

it('is told to run migrate, and gets its rights on new tables without being named again', async () => {
  const folder = temporaryFolder();
  cpSync(join(import.meta.dirname, '../../migrations'), folder, { recursive: true });
  writeFileSync(join(folder, '9000-later.sql'), 'CREATE TABLE later (n int)');
  await expect(migrate(await openDatabase(runtime), folder)).rejects.toMatchObject({
    code: 'schema_older',
    message: expect.stringMatching(/lacks 9000-later\.sql.*Run "holdfast migrate" as the owner/),
  });
  await migrate(await openDatabase(owner), folder);
  onTestFinished(() => queryOnce(owner.url, `DELETE FROM schema_migrations WHERE name = '9000-later.sql'`));
  expect(await queryOnce(runtime.url, 'INSERT INTO later VALUES (1) RETURNING n')).toEqual([{ n: 1 }]);
  await expect(queryOnce(runtime.url, 'DELETE FROM later')).rejects.toMatchObject({ code: '42501' });
});

it('is refused if it could get round the triggers, and is granted nothing', async () => {
  const database = await openDatabase(owner);
  for (const [options, cause] of [
    ['SUPERUSER', 'it is a superuser'],
    ['CREATEROLE', 'it has CREATEROLE'],
    [`NOINHERIT IN ROLE "${owner.name}"`, 'which owns the tables'],
    ['IN ROLE pg_write_all_data', 'may change rows'],
    ['IN ROLE pg_execute_server_program', "the server's files"],
  ]) {
    const { name } = await newRole(options);
    await expect(migrate(database, undefined, name)).rejects.toThrow(cause);
    const granted = 'SELECT FROM information_schema.table_privileges WHERE grantee = $1';
    expect(await queryOnce(superuser, granted, [name])).toEqual([]);
  }
  await expect(migrate(database, undefined, owner.name)).rejects.toThrow('it owns the tables');
  const missing = await holdfast(['migrate', '--runtime-role', 'nobody"; --', '--json'], owner);
  expect([missing.status, missing.json.code]).toEqual([2, 'unfit_runtime_role']);
});

it('loses what it was granted by hand before', async () => {
  const role = await newRole();
  await queryOnce(owner.url, `GRANT ALL ON ALL TABLES IN SCHEMA public TO "${role.name}"`);
  expect((await holdfast(['migrate', '--runtime-role', role.name], owner)).status).toBe(0);
  await expect(queryOnce(role.url, 'TRUNCATE entries')).rejects.toMatchObject({ code: '42501' });
});
