// Runs on PGlite in the `unit` project, and on a Postgres server in the `postgres` project.
import { setTimeout as sleep } from 'node:timers/promises';
import { it, onTestFinished } from 'vitest';
import { openDatabase } from '../../../../../test/support/open-database.js';
import { testDatabaseUrl } from '../../../../../test/support/test-database.js';
import { expectEventually } from '../../../../../test/support/watched-log.js';
import { migrate } from '../../storage/migrations.js';
import { JobRunner } from './job-runner.js';

it('runs at its start, retries a failure, and hands its schedule to another instance', async () => {
  const database = await openDatabase({ url: await testDatabaseUrl() });
  await Promise.all([migrate(database), migrate(database)]);
  const runs = [];
  let work = async () => {
    work = () => sleep(5, 20);
    throw new Error('once');
  };
  const start = (instance) => {
    const run = () => (runs.push(instance), work());
    const runner = new JobRunner({ name: 'test', run }, 'test', database);
    runner.start();
    onTestFinished(() => runner.stop());
    return runner;
  };
  const first = start('first');
  await expectEventually(() => runs.length).toBeGreaterThan(6);
  start('second');
  await first.stop();
  await expectEventually(() => runs.slice(-4)).toEqual(Array(4).fill('second'));
});
