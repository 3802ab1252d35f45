import { createHash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { parseSignerKey } from '#tlog';
import { MemoryLog } from '../../support/memory-log.js';
import { freePort } from '../../support/free-port.js';
import { queryOnce } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { witnessFlags } from '../../support/witness-file.js';
import { startWitness } from '../../support/witness-process.js';
import { commands } from './manual.js';
import { ORIGIN, statusesOf, Terminal } from './terminal.js';

const SUCCESSOR = `${ORIGIN}-2`;

/** Gives a terminal of the successor that trusts both logs. */
async function startSuccessor(old) {
  const fresh = await old.elsewhere({ DATABASE_URL: await testDatabaseUrl() });
  await fresh.serve(commands.startSuccessor);
  const { output, terminal } = await fresh.exporting(commands.trustBoth);
  const log = terminal.withTokenFrom(output);
  await log.run(commands.pinRetired);
  return log;
}

/** Replaces old-runs/4711 and its receipt, as one can who has the log's key. It is dated long before any leak. */
function forge(terminal, keyText) {
  const thief = new MemoryLog({ key: parseSignerKey(keyText.trim()) });
  const { root, manifestHash } = terminal.bundle('old-runs/4711');
  const index = thief.append({ recorder: 'ci-prod', run: 'deploy/4711', root, manifest: manifestHash });
  writeFileSync(join(terminal.cwd, 'old-runs/4711.tlog-proof'), thief.receiptText(index));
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

  const retiring = old.with({
    RETIRED_URL: old.url,
    FULLEST_COPY: old.url,
  });
  await retiring.run(commands.writeOldTrust);
  expect(await retiring.run(commands.listSizes)).toBe('2 evidence/database\n');
  expect(await retiring.run(commands.mirrorFullest)).toContain('the mirror has size 2');
  const log = await startSuccessor(retiring);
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

it('a witnessed log that lost entries is pinned at its fullest, and its leaked key backdates nothing', async () => {
  const first = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  let server = await first.createLog();
  const leaked = readFileSync(first.file('log.key'), 'utf8');
  const witness = await startWitness({ logs: first.file('trust.txt') });
  onTestFinished(() => witness.remove());
  await server.stop();
  server = await first.serve(
    `holdfast serve ${witnessFlags(join(first.cwd, 'witnesses.txt'), { w: witness }).join(' ')}`,
  );
  await first.run('holdfast trust "$HOLDFAST_URL"');
  const old = first.with({ HOLDFAST_TRUST: 'trust.txt' });
  const anchor = (path, run) => (old.bundle(path), old.json(`holdfast anchor ${path} --run ${run}`));

  // The dump has one entry, a monitor two, a receipt three and the witness four.
  await anchor('old-runs/4710', 'deploy/4710');
  // The checkpoint is stored a moment after the receipt is given.
  const stored = () => queryOnce(old.env.DATABASE_URL, 'SELECT FROM latest_checkpoint WHERE size = 1');
  await vi.waitUntil(async () => (await stored()).length > 0, 30_000);
  await old.run(commands.dump);
  const { witnessedTime } = await anchor('old-runs/4711', 'deploy/4711');
  await old.monitoredSize();
  await anchor('lost/a', 'deploy/a');
  await anchor('lost/b', 'deploy/b');
  await server.stop();
  const restored = await old.elsewhere({ DATABASE_URL: await testDatabaseUrl() });
  await restored.run(commands.restoreDump);
  await restored.with({ HOLDFAST_WITNESSES: 'witnesses.txt' }).serve(commands.retire);

  // The data folder's trust file is from before the witness joined.
  const retiring = restored.with({
    HOLDFAST_TRUST: first.file('trust.txt'),
    RETIRED_URL: restored.url,
    FULLEST_COPY: 'mirror',
    LEAKED_AT: witnessedTime,
  });
  await retiring.run(commands.writeOldTrust);
  await retiring.run(
    `mkdir evidence; cp mirror/checkpoint evidence/monitor; sed 's/$/\\r/' lost/a.tlog-proof > "evidence/a receipt"`,
  );
  const sizes = '4 witness w\n3 evidence/a receipt\n2 evidence/monitor\n1 evidence/database\n';
  expect(await retiring.run(commands.listSizes)).toBe(sizes);
  expect(await retiring.run(`! ${commands.mirrorFullest}`)).toContain('size 4');
  const log = await startSuccessor(retiring);
  const record = log.read('retired.txt');
  expect(record).toBe(sizes + log.read('evidence/a receipt') + log.read('retired-mirror/checkpoint'));
  expect(log.read('retired-mirror/checkpoint').split('\n', 2)).toEqual([ORIGIN, '2']);
  const pin = `holdfast verify ${createHash('sha256').update(record).digest('hex')} --receipt retired.tlog-proof`;
  expect(await log.json(pin)).toMatchObject({ origin: SUCCESSOR, run: 'retired/agents' });

  const leakedAt = (ms) => log.with({ LEAKED_AT: new Date(Date.parse(witnessedTime) + ms).toISOString() });
  await log.run(commands.checkOldRuns);
  await leakedAt(1000).run(commands.verifyBeforeLeak);
  await leakedAt(0).run(commands.verifyBeforeLeak, 1);

  // The successor has no witnesses, which must not count for the old key.
  expect(log.read('new-trust.txt')).toContain('quorum none');
  forge(log, leaked);
  const [verify, audit] = commands.checkOldRuns.split('\n');
  expect(await log.json(verify, 1)).toMatchObject({ code: 'quorum_not_met' });
  expect(await leakedAt(1000).json(commands.verifyBeforeLeak, 1)).toMatchObject({ code: 'quorum_not_met' });
  expect(statusesOf(await log.json(audit, 1))).toEqual({
    'deploy/4710': 'genuine',
    'deploy/4711': 'altered',
  });

  await witness.stop();
  expect(await retiring.run(commands.listSizes)).toContain('unknown witness w');
});

it('a log with no witnesses refuses a forgery under its leaked key, once it is closed', async () => {
  const first = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  const server = await first.createLog();
  const leaked = readFileSync(first.file('log.key'), 'utf8');
  first.bundle('old-runs/4711');
  await first.run('holdfast anchor old-runs/4711 --run deploy/4711');
  await server.stop();
  await first.serve(commands.retire);
  const port = await freePort();
  const retiring = first.with({
    RETIRED_URL: first.url,
    FULLEST_COPY: first.url,
    HOLDFAST_WITNESS_PORT: String(port),
    WITNESS_URL: `http://127.0.0.1:${port}`,
  });
  await retiring.run(
    `${commands.writeOldTrust}${commands.listSizes}${commands.mirrorFullest}cp old-trust.txt unclosed.txt`,
  );
  const tooEarly = await retiring
    .with({ LEAKED_AT: '2026-01-01' })
    .run(`${commands.trustBoth}test -e new-trust.txt`, 1);
  expect(tooEarly).toContain('Close the old log first');

  const witness = await retiring.serve(commands.startClosingWitness);
  await retiring.run(commands.closeLog);
  await witness.stop();
  const log = retiring.with({ HOLDFAST_TRUST: 'old-trust.txt' });
  expect(await log.json(commands.verifyClosed)).toMatchObject({ source: 'log', unchecked: [] });

  forge(log, leaked);
  await log.with({ HOLDFAST_TRUST: 'unclosed.txt' }).run(commands.verifyClosed);
  expect(await log.json(commands.verifyClosed, 1)).toMatchObject({ code: 'root_mismatch' });
  expect(await log.json('holdfast verify old-runs/4711', 1)).toMatchObject({ code: 'quorum_not_met' });
});

it('a log whose last entry was never cosigned is mirrored as far as it was', async () => {
  const first = await Terminal.open({ DATABASE_URL: await testDatabaseUrl() });
  await (await first.createLog()).stop();
  const witness = await startWitness({ logs: first.file('trust.txt') });
  onTestFinished(() => witness.remove());
  witnessFlags(join(first.cwd, 'witnesses.txt'), { w: witness });
  const log = first.with({
    HOLDFAST_WITNESSES: 'witnesses.txt',
    RETIRED_URL: first.url,
    FULLEST_COPY: first.url,
  });
  const server = await log.serve();
  log.bundle('runs/a');
  await log.run('holdfast trust "$HOLDFAST_URL"; holdfast anchor runs/a --trust trust.txt');
  await witness.stop();
  await log.grow(1);
  await server.stop();

  await log.serve(commands.retire);
  await log.run(commands.writeOldTrust);
  expect(await log.run(commands.listSizes)).toBe('2 evidence/database\nunknown witness w\n');
  expect(await log.run(commands.mirrorFullest)).toContain('the mirror has size 1');
});
