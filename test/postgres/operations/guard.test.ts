import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { queryOnce, startPostgres } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { commands } from './manual.js';
import { ORIGIN, Terminal } from './terminal.js';

it('tells a wrong database and a lagging replica from a loss, and recovers from each', async () => {
  const log = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  const [server, cluster] = await Promise.all([log.createLog(), startPostgres()]);
  onTestFinished(() => cluster.stop());
  await log.grow(5);
  await log.run(commands.dump);
  log.bundle('lost');
  await log.run('holdfast anchor lost --run deploy/4711');
  await server.stop();

  const wrong = log.with({ DATABASE_URL: await testDatabaseUrl() });
  expect(await wrong.run(commands.compareGuard, 1)).toContain('"log" does not exist');
  expect(await wrong.json('holdfast serve', 2)).toMatchObject({
    code: 'key_without_log',
    message: expect.stringContaining('#the-guard-has-tripped'),
  });
  await (await wrong.elsewhere()).run('holdfast init --origin other.example');
  expect(await wrong.run(commands.compareGuard)).toMatch(/origin +\| other.example/);
  expect((await wrong.json('holdfast serve', 2)).code).toBe('wrong_key');

  // A standby that stopped receiving one entry ago.
  const replica = log.with({ DATABASE_URL: cluster.url });
  await replica.run(commands.restoreDump);
  writeFileSync(join(cluster.folder, 'standby.signal'), '');
  await cluster.restart();
  const compared = await replica.run(commands.compareGuard);
  expect(compared).toContain(`${ORIGIN}\n6\n`);
  expect(compared).toMatch(/size +\| 5\nstandby +\| t\n/);
  expect((await replica.json('holdfast serve', 2)).code).toBe('database_is_standby');

  await queryOnce(cluster.url, 'SELECT pg_promote()');
  expect(await replica.run(commands.compareGuard)).toMatch(/size +\| 5\nstandby +\| f\n/);
  expect((await replica.json('holdfast serve', 1)).code).toBe('log_halted');

  const recovered = await log.serve(commands.serveAgain);
  await log.grow(1);
  await recovered.stop();

  // Had the primary been gone for good:
  await replica.serve(commands.retire);
  expect((await replica.json('holdfast verify lost --offline')).index).toBe(5);
  expect((await fetch(`${replica.url}/entries/5`)).status).toBe(404);
});
