import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { queryOnce } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { witnessFlags } from '../../support/witness-file.js';
import { startWitness } from '../../support/witness-process.js';
import { commands } from './manual.js';
import { ORIGIN, statusesOf, Terminal } from './terminal.js';

const SUCCESSOR = `${ORIGIN}-2`;

/** Whoever has the key can run an earlier state of the log, and go on from there. */
async function startSecondHistory(log) {
  const second = await log.sibling({ DATABASE_URL: await testDatabaseUrl() });
  await second.run(commands.dump.replace('$DATABASE_URL', log.env.DATABASE_URL) + commands.restoreDump);
  await second.serve();
  return second;
}

it('a log that lost its data folder in a crash serves every entry, beside a successor', async () => {
  const old = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  const server = await old.createLog();
  const [early] = await queryOnce(old.env.DATABASE_URL, 'SELECT size, note FROM latest_checkpoint');
  const { folder } = old.bundle('old-runs/4711');
  const { root, events } = await inspectBundle(folderFiles(folder));
  await old.post('/roots', { run: 'deploy/4711', root, events });
  await old.run('holdfast anchor old-runs/4711 --run deploy/4711');
  await old.saveReceipt(1, 'newest.tlog-proof');
  await old.run('cp "$HOLDFAST_TRUST" old-trust.txt');
  await server.interrupt('SIGKILL');
  // The crash came before the last checkpoint was stored.
  await queryOnce(old.env.DATABASE_URL, 'UPDATE latest_checkpoint SET size = $1, note = $2', [
    early.size,
    early.note,
  ]);
  rmSync(old.env.HOLDFAST_DATA, { recursive: true });
  expect(await old.run('holdfast serve', 2)).toMatch(/log.key is missing.*#a-lost-or-leaked-log-key/);

  const short = await old.serve(commands.retire);
  await short.printed(/newest entries are not served/);
  await short.stop();
  await old.run(commands.guardFromReceipt);
  const retired = await old.serve(commands.retire);

  const fresh = await old.elsewhere({
    DATABASE_URL: await testDatabaseUrl(),
    HOLDFAST_TRUST: 'old-trust.txt',
  });
  await fresh.serve(commands.startSuccessor);
  const log = fresh
    .withTokenFrom(await fresh.run(commands.joinTrust))
    .with({ HOLDFAST_TRUST: 'joint-trust.txt', RETIRED_URL: old.url });
  expect(await log.run(commands.pinRetired)).toContain('the mirror has size 2');
  expect(retired.output).not.toContain('not served');
  await log.run(commands.checkOldRuns);

  // HOLDFAST_URL names the successor throughout.
  log.bundle('new-runs/4711');
  expect((await log.json('holdfast anchor new-runs/4711 --run deploy/4711')).origin).toBe(SUCCESSOR);
  const { results } = await log.json('mkdir none && holdfast verify old-runs new-runs --receipts none');
  expect(results.map(({ origin }) => origin)).toEqual([ORIGIN, SUCCESSOR]);
  const audit = (runs, origin) =>
    `holdfast audit ${runs} --recorder ci-prod --run-prefix deploy --origin ${origin}`;
  await log.run(`${audit('old-runs', ORIGIN)} && ${audit('new-runs', SUCCESSOR)}`);
  expect(await log.run(audit('old-runs', SUCCESSOR), 1)).toContain('is from another log');
  expect(await log.monitoredSize()).toBe(2);
  const unsaid = log.with({ HOLDFAST_URL: '' });
  expect(await unsaid.run('holdfast anchor new-runs', 2)).toContain(`at ${old.url} and ${log.url}`);
  expect(await log.run(`holdfast anchor new-runs --log ${old.url}`, 2)).toContain('the log is retired');
});

it('a receipt made with a leaked key verifies, but not against the mirror, nor under witnesses', async () => {
  const log = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  let server = await log.createLog();
  const second = await startSecondHistory(log);
  const witness = await startWitness({ logs: log.file('trust.txt') });
  onTestFinished(() => witness.remove());
  await server.stop();
  server = await log.serve(
    `holdfast serve ${witnessFlags(join(log.cwd, 'witnesses.txt'), { witness }).join(' ')}`,
  );
  writeFileSync(join(log.cwd, 'witnessed.txt'), await (await fetch(`${log.url}/trust`)).text());
  const witnessed = log.with({ HOLDFAST_TRUST: 'witnessed.txt' });
  log.bundle('old-runs/4711');
  const { witnessedTime } = await witnessed.json('holdfast anchor old-runs/4711 --run deploy/4711');

  await server.stop();
  await witness.stop();
  await log.serve(commands.retire);
  await witnessed.run('holdfast monitor --state retired-mirror --once');
  const leakedAt = (ms) =>
    witnessed.with({ LEAKED_AT: new Date(Date.parse(witnessedTime) + ms).toISOString() });
  await leakedAt(1000).run(commands.verifyBeforeLeak);
  await leakedAt(0).run(commands.verifyBeforeLeak, 1);

  const receipt = readFileSync(join(log.cwd, 'old-runs/4711.tlog-proof'), 'utf8');
  log.bundle('old-runs/4711');
  await second.run('holdfast anchor old-runs/4711 --run deploy/4711');
  expect(readFileSync(join(log.cwd, 'old-runs/4711.tlog-proof'), 'utf8')).not.toBe(receipt);
  const [verify, audit] = commands.checkOldRuns.split('\n');
  await log.run(verify);
  expect(statusesOf(await log.json(audit, 1))).toEqual({ 'deploy/4711': 'altered' });
  await leakedAt(3_600_000).run(commands.verifyBeforeLeak, 1);
});
