import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { queryOnce } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { commands } from './manual.js';
import { randomRoot, statusesOf, Terminal } from './terminal.js';

it('a leaked token is replaced, and an audit shows all that it anchored', async () => {
  const log = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  await log.createLog();
  await log.post('/roots', { root: randomRoot(), run: 'deploy/archived' });
  for (const name of ['honest', 'taken', 'marked']) log.bundle(`runs/${name}`);
  const LEAKED_AT = new Date(Date.now() + 1).toISOString();

  for (const forged of [
    { run: 'deploy/taken' },
    { run: 'deploy/marked', events: 1 },
    { run: 'deploy/invented' },
    { run: 'deploy/future', events: 0 },
  ]) {
    expect((await log.post('/roots', { root: randomRoot(), ...forged })).status).toBe(201);
  }
  await log.run('holdfast anchor runs --run-prefix deploy', 1);

  const renewed = log.withTokenFrom(await log.run(commands.replaceToken));
  expect((await log.post('/roots', { root: randomRoot() })).status).toBe(401);
  expect(statusesOf(await log.with({ LEAKED_AT }).json(commands.auditSinceLeak, 1))).toEqual({
    'deploy/honest': 'genuine',
    'deploy/taken': 'altered',
    'deploy/marked': 'altered',
    'deploy/invented': 'missing',
    'deploy/future': 'open',
  });
  await renewed.run('holdfast anchor runs/taken --run deploy/taken-2');
});

it('a secret in a run name is found and stays, and the run gets a clean receipt', async () => {
  const log = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  await log.createLog();
  await log.grow(3);
  log.bundle('runs/4711');
  await log.run('holdfast anchor runs/4711 --run deploy/key=hunter2');
  writeFileSync(join(log.cwd, 'secret.txt'), 'hunter2\n');

  const found = (await log.run(commands.findSecret)).match(/^new_entry.*/gm);
  expect(found).toEqual([expect.stringContaining('deploy/key=hunter2')]);
  await expect(queryOnce(log.env.DATABASE_URL, `UPDATE entries SET run = 'x' WHERE idx = 3`)).rejects.toThrow(
    'append-only',
  );

  await log.run(commands.anchorCleanly);
  expect(await log.run('holdfast verify runs/4711 --recorder ci-prod --run deploy/4711')).not.toContain(
    'hunter2',
  );
  expect(readdirSync(join(log.cwd, 'runs'))).toContainEqual(expect.stringContaining('4711.replaced-'));
  expect(statusesOf(await log.json('holdfast audit runs --recorder ci-prod --run-prefix deploy', 1))).toEqual(
    {
      'deploy/key=hunter2': 'missing',
      'deploy/4711': 'genuine',
    },
  );
});
