// Runs on PGlite in the `unit` project, and on a Postgres server in the `postgres` project.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../../../test/support/open-database.js';
import { testDatabaseUrl } from '../../../../test/support/test-database.js';
import { eventually } from '../../../../test/support/watched-log.js';
import { migrate } from '../database/migrations.js';
import { JobRunner } from './job-runner.js';

it('coalesces requests, retries a failure, and hands its schedule to another instance', async () => {
  const database = await openDatabase({ url: await testDatabaseUrl() });
  await Promise.all([migrate(database), migrate(database)]);
  const runs = [];
  let work = async () => undefined;
  const start = (instance) => {
    const run = () => (runs.push(instance), work());
    const runner = new JobRunner({ name: 'test', run }, 'test', database);
    runner.start();
    onTestFinished(() => runner.stop());
    return runner;
  };
  const first = start('first');
  await eventually(() => runs).toHaveLength(1);

  let finish;
  work = () => new Promise((resolve) => (finish = resolve));
  first.request();
  await eventually(() => runs).toHaveLength(2);
  work = async () => undefined;
  for (let count = 0; count < 1000; count++) first.request();
  await eventually(() => database.control.query('SELECT FROM bullmq.dedup_next')).toHaveLength(1);
  finish();
  await eventually(() => database.control.query('SELECT FROM bullmq.job')).toEqual([]);
  expect(runs).toHaveLength(3);

  work = async () => {
    work = () => sleep(5, 20);
    throw new Error('once');
  };
  first.request();
  await eventually(() => runs.length).toBeGreaterThan(6);
  start('second');
  await first.stop();
  await eventually(() => runs.slice(-4)).toEqual(Array(4).fill('second'));
});
