import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { testDatabaseUrl } from '../../support/test-database.js';
import { commands } from './manual.js';
import { Terminal } from './terminal.js';

it('an embedded log signs again from a complete backup, and never from a stale one', async () => {
  const log = await Terminal.open();
  let server = await log.createLog();
  await log.grow(300);
  await log.saveReceipt(299, 'newest.tlog-proof');
  await server.stop();
  await log.run(commands.archiveFolder);
  expect(statSync(join(log.cwd, 'folder.tgz')).mode & 0o077).toBe(0);

  rmSync(log.env.HOLDFAST_DATA, { recursive: true });
  await log.run(commands.unpackFolder);
  expect(await log.run(commands.signAgain, 2)).toMatch(/released.checkpoint is missing.*#backup-and-restore/);
  await log.run(commands.guardFromReceipt);
  server = await log.serve(commands.signAgain);
  await log.grow(10);
  expect(await log.monitoredSize()).toBe(310);
  await server.stop();

  await log.run(commands.unpackFolder);
  expect(await log.run(commands.signAgain, 1)).toMatch(/size 300 .* size 310.*#the-guard-has-tripped/);
});

it('a dump of a running log can be served, and signs again only if nothing was released after it', async () => {
  const log = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  const server = await log.createLog();
  await log.grow(300);
  await log.run(commands.archiveFolder + commands.dump);
  const stale = await log.elsewhere({ DATABASE_URL: await testDatabaseUrl() });
  await stale.run(commands.unpackFolder + commands.restoreDump);

  await log.grow(10);
  await log.saveReceipt(309, 'newest.tlog-proof');
  await log.run(commands.dump);
  expect(await log.monitoredSize()).toBe(310);
  await log.run('holdfast recorder revoke ci-prod');
  await server.stop();

  await stale.run(commands.guardFromReceipt);
  expect(await stale.run(commands.signAgain, 1)).toContain('rolled back');
  await stale.serve(commands.serveRestored);
  expect((await stale.post('/roots', {})).body.code).toBe('read_only');

  const complete = log.with({ DATABASE_URL: await testDatabaseUrl() });
  await complete.run(commands.restoreDump);
  await complete.serve(commands.signAgain);
  // With the token that was revoked after the dump, as the manual warns.
  await complete.grow(1);
  expect(await complete.monitoredSize()).toBe(311);
});
