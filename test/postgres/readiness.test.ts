import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { eventually, flipBit, readiness, startWatched, submit } from '../support/watched-log.js';

it('is red while writes fail but not while readers wait, and turns green with no traffic', async () => {
  const url = await testDatabaseUrl();
  const log = await startWatched(url);
  expect(await submit(log, 3)).toBe(201);
  expect(await readiness(log)).toBe('ready');
  const checkpoint = await (await fetch(`${log.url}/checkpoint`)).text();
  await queryOnce(
    url,
    `CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'`,
  );

  for (const [trigger, table, count] of [
    ['TRIGGER full_disk BEFORE INSERT ON entries', 'entries', 1],
    ['TRIGGER full_disk BEFORE INSERT ON tiles', 'tiles', 300],
    ['CONSTRAINT TRIGGER full_disk AFTER INSERT ON entries INITIALLY DEFERRED', 'entries', 1],
  ]) {
    await queryOnce(url, `CREATE ${trigger} FOR EACH ROW EXECUTE FUNCTION full_disk()`);
    expect(await submit(log, count)).toBe(503);
    // For longer than the failure alone keeps it red.
    for (const until = Date.now() + 700; Date.now() < until;) {
      expect(await readiness(log)).toMatch(/^database_unavailable/);
    }
    await queryOnce(url, `DROP TRIGGER full_disk ON ${table}`);
    await eventually(() => readiness(log)).toBe('ready');
  }
  expect(await queryOnce(url, 'SELECT FROM entries')).toHaveLength(3);
  expect(await (await fetch(`${log.url}/checkpoint`)).text()).toBe(checkpoint);

  // Each read of an entry joins the recorders, and so waits here, holding its connection.
  const blocker = new pg.Client(url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('BEGIN; LOCK recorders');
  const reads = Array.from({ length: 20 }, () => fetch(`${log.url}/entries/1`));
  const waiting = `SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'holdfast readers' AND wait_event_type = 'Lock'`;
  await eventually(() => queryOnce(url, waiting)).toHaveLength(6);
  const answers = await Promise.all(Array.from({ length: 50 }, () => readiness(log)));
  expect(new Set(answers)).toEqual(new Set(['ready']));
  await blocker.query('ROLLBACK');
  for (const read of reads) expect((await read).status).toBe(200);
});

it('is red while Postgres is away, and then takes up its jobs again, with few log lines', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const { url } = postgres;
  const log = await startWatched(url);
  await submit(log, 10);
  await eventually(() => queryOnce(url, 'SELECT FROM self_audit WHERE passes > 0')).toHaveLength(1);

  await postgres.kill();
  for (const until = Date.now() + 1500; Date.now() < until;) {
    expect(await readiness(log)).toMatch(/^database_unavailable/);
  }
  await postgres.start();
  await eventually(() => readiness(log)).toBe('ready');
  await queryOnce(url, flipBit('entries', 'root', 'idx = 4'));
  await eventually(() => readiness(log)).toMatch(/entry 4 is not the one in the tree/);
  expect(log.stderr.split('\n').length).toBeLessThan(15);

  await postgres.kill();
  expect(await log.stop()).toEqual({ status: 0, signal: null });
});
