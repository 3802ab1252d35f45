// What only a Postgres server can do to its clients. Each test may reconfigure or kill this file's cluster.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { DatabaseUnavailableError } from '../../apps/server/src/storage/connections.js';
import { checkSchema, migrate } from '../../apps/server/src/storage/migrations.js';
import { holdfast } from '../support/cli.js';
import { openDatabase, scratchFolder } from '../support/open-database.js';
import { queryOnce, startPostgres } from '../support/postgres.js';

let cluster;
beforeAll(async () => void (cluster = await startPostgres()));
afterAll(() => cluster.stop());

const withParts = (url, parts) => Object.assign(new URL(url), parts).href;

async function reconfigure(change) {
  await queryOnce(cluster.url, `ALTER SYSTEM ${change}`);
  await cluster.restart();
}

/** A relay to the cluster. `silence` makes the open connections swallow all that they are sent. */
async function startRelay() {
  const sockets = [];
  const server = createServer((near) => {
    const far = connect(cluster.port, '127.0.0.1');
    sockets.push(...[near, far].map((socket) => socket.on('error', () => {})));
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    sockets.forEach((socket) => socket.destroy());
    server.close();
  });
  return {
    url: withParts(cluster.url, { port: server.address().port }),
    silence: () => sockets.forEach((socket) => socket.unpipe()),
  };
}

describe('opening', () => {
  it.each([
    ['hunter2', 'database_url_malformed', 2],
    ['mysql://me:hunter2@127.0.0.1:PORT/log', 'database_url_malformed', 2],
    ['postgres://me:hunter2@127.0.0.1:port/log', 'database_url_malformed', 2],
    ['postgres://me:1/hunter2@127.0.0.1:PORT/log', 'database_url_malformed', 2],
    ['postgres://me:hunter2#x@127.0.0.1:PORT/log', 'database_url_malformed', 2],
    ['postgres://me:hunter2@127.0.0.1:PORT/postgres', 'database_refused', 3],
    ['postgres://postgres:hunter2@127.0.0.1:PORT/missing', 'database_refused', 3],
  ])('refuses %s without showing the password', async (url, code, exitStatus) => {
    const error = await openDatabase({ url: url.replace('PORT', cluster.port) }).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'StartupError', code, exitStatus });
    expect(inspect(error)).not.toContain('hunter2');
  });

  it('takes a URL with a capital and a line end', async () => {
    const database = await openDatabase({ url: ` ${cluster.url.replace('p', 'P')}\r\n` });
    expect(await database.readers.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  });

  it('refuses a server that is down', async () => {
    await cluster.shutDown();
    onTestFinished(() => cluster.start());
    const error = await openDatabase({ url: withParts(cluster.url, { password: 'hunter2' }) }).catch(
      (e) => e,
    );
    expect(error).toMatchObject({ code: 'database_unreachable', exitStatus: 3 });
    expect(inspect(error)).not.toContain('hunter2');
  });

  it('refuses fsync=off, unless only reading or the operator allows it', async () => {
    await reconfigure('SET fsync = off');
    onTestFinished(() => reconfigure('RESET fsync'));
    await expect(openDatabase({ url: cluster.url })).rejects.toMatchObject({
      code: 'database_not_durable',
      message: expect.stringContaining('HOLDFAST_ALLOW_FSYNC_OFF=true'),
    });
    await openDatabase({ url: cluster.url, readOnly: true });

    const env = { DATABASE_URL: await cluster.createDatabase() };
    const migrateWith = (value) =>
      holdfast(['migrate'], { env: { ...env, HOLDFAST_ALLOW_FSYNC_OFF: value } });
    expect(await migrateWith('false')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Set fsync=on'),
    });
    expect(await migrateWith('true')).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/"warn".*fsync=off, which HOLDFAST_ALLOW_FSYNC_OFF allows/),
    });
  });

  it('refuses a server that reports version 14', async () => {
    const url = await cluster.createDatabase();
    await queryOnce(
      url,
      `CREATE FUNCTION public.current_setting(text) RETURNS text
       RETURN CASE $1 WHEN 'server_version_num' THEN '140012' ELSE 'on' END`,
    );
    const shadowed = `${url}?options=-csearch_path%3Dpublic,pg_catalog`;
    await expect(openDatabase({ url: shadowed })).rejects.toThrow(/runs Postgres 14\./);
  });

  it.each([
    ['off', 'on'],
    ['local', 'on'],
    ['remote_write', 'on'],
    ['remote_apply', 'remote_apply'],
  ])('turns synchronous_commit=%s into %s', async (given, used) => {
    const database = await openDatabase({ url: `${cluster.url}?options=-csynchronous_commit%3D${given}` });
    expect(await database.writer.query('SHOW synchronous_commit')).toEqual([{ synchronous_commit: used }]);
  });
});

describe('outages', () => {
  it('reports kill -9 as unavailability, to idle and busy connections alike, and recovers', async () => {
    const warnings = [];
    const url = await cluster.createDatabase();
    const database = await openDatabase({ url, onWarning: (message) => warnings.push(message) });
    await database.control.query('CREATE TABLE items (id int); INSERT INTO items VALUES (1)');
    const reading = database.readers.query('SELECT pg_sleep(10)').catch((error) => error);
    const writing = database.writer.transaction(async (tx) => {
      await tx.query('INSERT INTO items VALUES (2)');
      await cluster.kill();
    });
    await expect(writing).rejects.toThrow(DatabaseUnavailableError);
    expect(await reading).toBeInstanceOf(DatabaseUnavailableError);
    await expect(database.writer.query('SELECT 1')).rejects.toMatchObject({
      cause: { code: 'ECONNREFUSED' },
    });
    expect(warnings).toContainEqual(expect.stringContaining('(control) was lost'));
    await cluster.start();
    for (const pool of [database.writer, database.readers, database.control]) {
      expect(await pool.query('SELECT id FROM items')).toEqual([{ id: 1 }]);
    }
  });

  it('gives up a connection that has gone silent, and makes another', async () => {
    const relay = await startRelay();
    const database = await openDatabase({ url: relay.url });
    const writing = database.writer.transaction(async (tx) => {
      relay.silence();
      await tx.query('SELECT 1');
    });
    await expect(writing).rejects.toThrow(
      'the database is unavailable: a connection has been silent for 6 s',
    );
    expect(await database.writer.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  });

  it('takes the locks of a stalled writer away', async () => {
    const [stalled, other] = [
      await openDatabase({ url: cluster.url }),
      await openDatabase({ url: cluster.url }),
    ];
    let taken;
    const writing = stalled.writer.transaction(async (tx) => {
      await tx.query('SELECT pg_advisory_xact_lock(1)');
      taken = await other.writer.query('SELECT pg_advisory_xact_lock(1)');
    });
    await expect(writing).rejects.toThrow(DatabaseUnavailableError);
    expect(taken).toHaveLength(1);
  });
});

it('migrates once among instances, free of time-outs, and then needs only the right to read', async () => {
  const url = await cluster.createDatabase();
  const folder = scratchFolder();
  writeFileSync(join(folder, '0001-a.sql'), 'CREATE TABLE a (); SELECT pg_sleep(0.6)');
  const hasty = `${url}?statement_timeout=400&lock_timeout=50`;
  const instances = await Promise.all([1, 2, 3, 4].map(() => openDatabase({ url: hasty })));
  expect((await Promise.all(instances.map((each) => migrate(each, folder)))).flat()).toEqual(['0001-a.sql']);

  await queryOnce(
    url,
    'CREATE ROLE runtime LOGIN; GRANT USAGE ON SCHEMA bullmq TO runtime; GRANT SELECT ON schema_migrations, bullmq.migration TO runtime',
  );
  const restricted = await openDatabase({ url: withParts(url, { username: 'runtime' }) });
  expect(await migrate(restricted, folder)).toEqual([]);
  await checkSchema(restricted, folder);
  writeFileSync(join(folder, '0002-b.sql'), 'CREATE TABLE b ()');
  await expect(migrate(restricted, folder)).rejects.toThrow(/"holdfast migrate" as the owner/);
});
