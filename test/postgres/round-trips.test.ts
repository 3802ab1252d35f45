// What a commit costs where the database is far away, counted and not timed.
import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openDatabase } from '../support/open-database.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { newLog, startInstance } from '../support/write-path.js';

const mark = (events, run = 'run') => ({ run, events });
const seals = (count) => Array.from({ length: count }, () => ({ run: crypto.randomUUID() }));

/** Instances with connections of their own. `trips` counts how often a writer sends while it waits for no answer. */
async function startInstances(count) {
  const url = await testDatabaseUrl();
  const log = await newLog(url);
  const instances = [];
  while (instances.length < count) {
    const database = await openDatabase({ url });
    await database.writer.query('SELECT');
    instances.push(await startInstance({ ...log, database }));
  }

  let [sent, waiting] = [0, 0];
  // oxlint-disable-next-line typescript/unbound-method -- called with its client below
  const { query } = pg.Client.prototype;
  const spy = vi.spyOn(pg.Client.prototype, 'query').mockImplementation(function (config, answer) {
    if (!this.pipeline) return query.call(this, config, answer);
    if (waiting++ === 0) sent++;
    return query.call(this, config, (...result) => {
      waiting--;
      answer(...result);
    });
  });
  onTestFinished(() => spy.mockRestore());

  async function trips(instance, ...claims) {
    const before = sent;
    await instance.submit(...claims);
    return sent - before;
  }
  return { instances, trips, database: log.database };
}

it('commits marks and their seal in one round trip each', async () => {
  const { instances, trips } = await startInstances(1);
  for (const claims of [[mark(0)], [mark(1), mark(0, 'other')], [mark(2), mark(3)], [{ run: 'run' }]])
    expect(await trips(instances[0], ...claims)).toBe(1);
});

it.for([2, 3])('takes two for a turn among %i instances, wherever the last mark went', async (count) => {
  const { instances, trips } = await startInstances(count);
  // An instance learns of the others from its first append that fails.
  for (const instance of [...instances, ...instances]) await instance.submit(...seals(1));
  for (let events = 0; events < 9; events++) {
    // Enough to fill tiles, which are then not read back.
    expect(await trips(instances[events % count], mark(events), ...seals(200))).toBe(2);
  }
});

it('goes back to one after the other instance has stopped writing', async () => {
  const { instances, trips } = await startInstances(2);
  const [first, second] = instances;
  await second.submit(...seals(1));
  await first.submit(...seals(1));
  const counts = [];
  for (let events = 0; events < 18; events++) counts.push(await trips(first, mark(events)));
  expect(counts).toEqual([...Array(16).fill(2), 1, 1]);
});

it('chains a run after more entries of others than a turn reads', async () => {
  const [first, second] = (await startInstances(2)).instances;
  await first.submit(mark(0));
  for (let batch = 0; batch < 3; batch++) await second.submit(...seals(2000));
  await second.submit(mark(1));
  // This catches up through the tiles, so the next guess is the stale mark 0.
  await first.submit(...seals(1));
  const [placed] = await first.submit(mark(2));
  expect([placed.index, placed.entry.previous]).toEqual([6003, 6001]);
});

it('remembers no mark that was altered in the database before its turn read it', async () => {
  const { instances, database } = await startInstances(2);
  const [first, second] = instances;
  for (const instance of [second, first]) await instance.submit(...seals(1));
  await second.submit(mark(0, 'another'), ...seals(300));
  await database.control.transaction((tx) =>
    tx.query(`SET LOCAL session_replication_role = replica; UPDATE entries SET run = 'run' WHERE idx = 2`),
  );
  await expect(first.submit(mark(1))).rejects.toThrow('entry 2 is not the one in the tree');
});
