import { expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { call, newSeal, startLoad, until } from './load.js';
import { guardedSize, startScene } from './scene.js';

it('loses nothing to kill -9 of either instance under load, and the other serves meanwhile', async () => {
  const scene = await startScene(await testDatabaseUrl());
  const logs = [scene.first, await scene.addInstance()];
  const load = startLoad(scene.client, logs);
  for (const [victim, survivor] of [logs, logs.toReversed()]) {
    await load.progress();
    await victim.kill();
    await load.progress(16, [survivor]);
    await victim.start();
  }
  await load.progress();
  await load.stop();
  expect(load.failures).toBeGreaterThan(0);
  await scene.expectSound(logs);
});

it('loses nothing to kill -9 on PGlite under load', async () => {
  const scene = await startScene(undefined);
  const load = startLoad(scene.client, [scene.first], { workers: 6 });
  for (let round = 0; round < 2; round++) {
    await load.progress(60);
    await scene.first.kill();
    await scene.first.start();
  }
  await load.progress();
  await load.stop();
  expect(load.failures).toBeGreaterThan(0);
  await scene.expectSound();
});

it('loses nothing to kill -9 of Postgres under load, and comes back with it', async () => {
  // Commits that were not asked to be synchronous would be lost here.
  const postgres = await startPostgres({ settings: { synchronous_commit: 'off', wal_writer_delay: '10s' } });
  onTestFinished(() => postgres.stop());
  const scene = await startScene(postgres.url);
  const logs = [scene.first, await scene.addInstance()];
  const load = startLoad(scene.client, logs);
  for (let round = 0; round < 2; round++) {
    await load.progress(30);
    await postgres.kill();
    for (const log of logs) {
      const refusal = await scene.client.post(log, newSeal());
      expect(refusal.body).toMatchObject({ status: 503, code: 'database_unavailable' });
      expect(refusal.headers.get('retry-after')).toBe('1');
      expect((await call(`${log.url}/readyz`)).status).toBe(503);
      expect((await call(`${log.url}/healthz`)).status).toBe(200);
    }
    await postgres.start();
  }
  await load.progress();
  await load.stop();
  await scene.expectSound(logs);
});

it('on SIGTERM refuses new work, and commits and answers what it had accepted', async () => {
  const scene = await startScene(await testDatabaseUrl());
  const { first: log, client } = scene;
  await client.anchor(log, newSeal());
  const release = await scene.hold('SELECT FROM head FOR UPDATE');
  const inCommit = client.post(log, newSeal());
  await until(() => scene.isWaitingFor('transactionid', 'tuple'));
  const behind = Array.from({ length: 20 }, () => client.post(log, newSeal()));
  await call(`${log.url}/checkpoint`);

  const exited = log.stop();
  // Those sent before the signal is handled are accepted, and wait like the rest.
  let refused = false;
  await until(() => {
    behind.push(client.post(log, newSeal()).then((reply) => ((refused = true), reply)));
    return refused;
  });
  await release();
  expect((await inCommit).status).toBe(201);
  const outcomes = (await Promise.all(behind)).map(({ status, body }) => body.code ?? status);
  expect(outcomes).toContain(201);
  expect(outcomes.filter((outcome) => ![201, 'shutting_down', 0].includes(outcome))).toEqual([]);
  expect(await exited).toEqual({ status: 0, signal: null });

  // Nothing was committed and left unanswered.
  const size = scene.ledger.acknowledgements.length;
  expect(
    await scene.sql('SELECT size::int FROM head UNION ALL SELECT size::int FROM latest_checkpoint'),
  ).toEqual([{ size }, { size }]);
  expect(guardedSize(log)).toBe(size);
  await log.start();
  await scene.expectSound();
});
