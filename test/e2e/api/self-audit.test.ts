import { expect, it } from 'vitest';
import { openDatabase } from '../../support/open-database.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { expectEventually, flipBit, readiness, startWatched, submit } from '../../support/watched-log.js';

it('finds damage done while it was stopped, however long the interval, and signs again after the repair', async () => {
  const url = await testDatabaseUrl();
  const log = await startWatched(url, { env: { HOLDFAST_SELF_AUDIT_INTERVAL: '86400' } });
  const whileStopped = async (sql) => {
    expect(await log.stop()).toEqual({ status: 0, signal: null });
    const database = await openDatabase({ url, dataFolder: log.dataFolder });
    const rows = await database.control.query(sql);
    await database.close();
    await log.start();
    return rows;
  };
  expect(await submit(log, 600)).toBe(201);
  expect(await readiness(log)).toBe('ready');

  await whileStopped(flipBit('entries', 'root', 'idx = 300'));
  await expectEventually(() => readiness(log)).toMatch(/^log_halted: .*entry 300 is not the one in the tree/);
  expect(await submit(log)).toBe(503);

  const queues = await whileStopped(
    `${flipBit('entries', 'root', 'idx = 300')}; SELECT DISTINCT split_part(queue, '.', 1) AS name
     FROM bullmq.event WHERE event = 'completed' ORDER BY 1`,
  );
  expect(queues.map(({ name }) => name)).toEqual(url ? ['self-audit'] : ['self-audit', 'upkeep']);
  await expectEventually(() => readiness(log)).toBe('ready');
  expect(await submit(log)).toBe(201);
});
