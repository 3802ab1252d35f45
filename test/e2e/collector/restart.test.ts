import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.ts';
import { startLog } from '../../support/log-process.js';
import { scrape } from '../../support/metrics.ts';
import { PROJECT, runShell } from '../../support/shell.ts';
import {
  collectorForTest,
  contentsOf,
  eventually,
  expectProblem,
  openRun,
  paymentsPolicy,
  post,
} from './scene.ts';

let log;
beforeAll(async () => (log = await startLog()));
afterAll(() => log.remove());

const hasReceipt = ({ folder }) => existsSync(`${folder}.tlog-proof`);

async function expectAnchored({ folder }, name) {
  const { status, stdout, stderr } = await holdfast(
    ['verify', folder, '--recorder', 'local', '--run', name],
    { env: log.env },
  );
  expect(status, stdout + stderr).toBe(0);
}

it('goes on with its open runs, keys and seals after a stop', async () => {
  const collector = await collectorForTest({ log, flags: ['--run-prefix', 'desk/'] });
  const started = await post(collector, '/runs', {}, 'start').expect(201);
  const [open, done] = [
    await openRun(collector, { name: 'open' }),
    await openRun(collector, { name: 'done' }),
  ];
  const decision = await open.call('read', {}, 'k');
  const sealed = await done.seal();
  expect(sealed.anchoring).toEqual({ status: 'anchored', receiptPath: `${done.folder}.tlog-proof` });

  expect(await collector.stop()).toEqual({ status: 0, signal: null });
  await collector.start();
  await post(collector, '/runs', {}, 'start').expect(201, started.body);
  expect(await done.seal()).toEqual(sealed);
  expect(await open.call('read', {}, 'k')).toEqual(decision);
  await open.send('calls/0', { output: 1 }).expect(204);
  await open.seal();
  await post(collector, `/runs/${started.body.id}/seal`).expect(200);
  await expectAnchored(open, 'desk/open');

  // The state folder is in nobody's way.
  for (const command of [['verify'], ['anchor'], ['audit', '--recorder', 'local']]) {
    const prefix = command[0] === 'verify' ? [] : ['--run-prefix', 'desk'];
    const { status, stdout, stderr } = await holdfast([...command, collector.out, ...prefix], {
      env: log.env,
    });
    expect(status, stdout + stderr).toBe(0);
    expect(stdout + stderr).not.toContain('.collector');
  }

  // The log remembers a name that the folder has lost.
  for (const path of [done.folder, `${done.folder}.tlog-proof`]) rmSync(path, { recursive: true });
  await expectProblem(post(collector, '/runs', { name: 'done' }), 409, 'name_taken');
  expect(existsSync(done.folder)).toBe(false);
});

it('says why calls are blocked when a name proves taken after an outage', async () => {
  await (await openRun(await collectorForTest({ log }), { name: 'both' })).seal();
  const collector = await collectorForTest({ log, flags: ['--marks', 'require'] });
  await log.stop();
  const run = await openRun(collector, { name: 'both' }).finally(() => log.start());
  expect(await run.call('search')).toMatchObject({
    verdict: 'block',
    reason: expect.stringContaining('another run of this name'),
  });
});

it("runs the guide's example", async () => {
  const guide = readFileSync(join(PROJECT, 'docs/guides/collector.md'), 'utf8');
  const [, agent, verify] = [...guide.matchAll(/```sh\n([^]*?)```/g)].map(([, script]) => script);
  const folder = temporaryFolder();
  const flags = ['--run-prefix', 'desk/payments'];
  const collector = await collectorForTest({ log, out: join(folder, 'runs'), flags });
  const script = `holdfast() { "${process.execPath}" "${HOLDFAST_BIN}" "$@"; }
    ${agent.replace('http://127.0.0.1:4318', collector.url)}${verify}`;
  const { status, output } = await runShell(script, folder, { ...log.env, no_proxy: '127.0.0.1' });
  expect(status, output).toBe(0);
  expect(output).toContain('{"call":0,"verdict":"allow"}');
  expect((await contentsOf(join(folder, 'runs/ticket-4711'))).ops).toMatchObject([
    { outcome: { kind: 'ok' } },
  ]);
});

it('takes results but no new calls for a run that began under another policy', async () => {
  const collector = await collectorForTest();
  const run = await openRun(collector);
  await run.call('pay.refund', { cents: 50_000 });
  await collector.restart({ flags: ['--policy', paymentsPolicy()] });
  await expectProblem(run.send('calls', { tool: 'read', arguments: {} }), 409, 'policy_changed');
  await run.send('calls/0', { output: 'paid' }).expect(204);
  await run.seal();
  expect((await contentsOf(run.folder)).ops).toMatchObject([{ outcome: { output: 'paid' } }]);
});

it('recovers from a crash within a start or a seal, and a damaged run stops no other', async () => {
  const collector = await collectorForTest();
  const sealing = await openRun(collector, { name: 'sealing' });
  const state = (...path) => join(collector.out, '.collector/runs-v1', ...path);
  const [record] = readdirSync(state('open'));
  const { body } = await post(collector, '/runs', { name: 'Starting' }, 'k').expect(201);
  const damaged = await openRun(collector);
  await collector.kill();
  renameSync(state('open', record), state('sealing', record));
  writeFileSync(join(sealing.folder, 'agent_trace.json'), '{"half');
  writeFileSync(join(collector.out, 'Starting/journal.jsonl'), '{"half');
  const journal = join(damaged.folder, 'journal.jsonl');
  writeFileSync(journal, `damage\n${readFileSync(journal, 'utf8')}`);
  writeFileSync(state('open', '0'.repeat(64)), 'damage');

  await collector.start();
  await post(collector, '/runs', { name: 'Starting' }, 'k').expect(201, body);
  await post(collector, `/runs/${body.id}/seal`).expect(200);
  await expectProblem(damaged.send('notes', {}), 500, 'run_damaged');
  await expectProblem(damaged.send('seal'), 500, 'run_damaged');
  await eventually(async () =>
    expect((await scrape(collector.url))['holdfast_collector_open_runs{source="api"}']).toBe(0),
  );
  expect((await contentsOf(sealing.folder)).isAbandoned).toBe(false);
});

it('never seals a journal that was changed while its run was open', async () => {
  const collector = await collectorForTest({ flags: ['--seal-on-exit'] });
  const [asked, left] = [await openRun(collector), await openRun(collector)];
  for (const run of [asked, left]) {
    await run.send('notes', { thought: 'true' }).expect(204);
    const journal = join(run.folder, 'journal.jsonl');
    writeFileSync(journal, readFileSync(journal, 'utf8').replace('"true"', '"fake"'));
  }
  await expectProblem(asked.send('seal'), 500, 'run_damaged');
  await expectProblem(asked.send('seal'), 500, 'run_damaged');
  expect((await collector.stop()).status).toBe(3);
  for (const { folder } of [asked, left]) expect(readdirSync(folder)).toEqual(['journal.jsonl']);
});

it('seals and anchors its open runs as it stops, with --seal-on-exit', async () => {
  const collector = await collectorForTest({ log, flags: ['--seal-on-exit'] });
  const run = await openRun(collector, { name: 'sidecar' });
  await run.call('read');
  expect(await collector.stop()).toEqual({ status: 0, signal: null });
  expect((await contentsOf(run.folder)).isAbandoned).toBe(true);
  await expectAnchored(run, 'sidecar');
});

it('records while the log is down, and anchors when it is back: while running, and at the next start', async () => {
  const flags = ['--timeout', '0.2', '--seal-on-exit'];
  const [running, stopped] = await Promise.all([
    collectorForTest({ log, flags }),
    collectorForTest({ log, flags }),
  ]);
  const [before, left] = [
    await openRun(running, { name: 'before' }),
    await openRun(stopped, { name: 'left' }),
  ];
  await log.stop();
  const during = await openRun(running, { name: 'during' });
  expect(await during.call('read')).toMatchObject({ verdict: 'allow' });
  const [sealed] = await Promise.all([during.seal(), before.seal()]);
  expect(sealed.anchoring.status).toBe('pending');
  expect((await scrape(running.url)).holdfast_collector_pending_anchors).toBe(2);
  expect((await stopped.stop()).status).toBe(3);
  expect(stopped.stderr).toContain('not anchored yet: 1 sealed run');

  await Promise.all([log.start(), stopped.start()]);
  await eventually(() => expect([before, during, left].map(hasReceipt)).toEqual([true, true, true]));
  await Promise.all([before, during, left].map((run) => expectAnchored(run, run.name)));
  expect(await during.seal()).toMatchObject({ root: sealed.root, anchoring: { status: 'anchored' } });
  expect((await scrape(running.url)).holdfast_collector_pending_anchors).toBe(0);
});

it('does not call a pending seal anchored for the receipt of a later run with its name', async () => {
  const collector = await collectorForTest({ log, flags: ['--timeout', '0.2'] });
  await log.stop();
  const first = await openRun(collector, { name: 'twice' });
  await first.call('read');
  expect((await first.seal()).anchoring.status).toBe('pending');
  await collector.stop();
  rmSync(first.folder, { recursive: true });

  await Promise.all([log.start(), collector.start({ flags: [] })]);
  const second = await openRun(collector, { name: 'twice' });
  expect((await second.seal()).anchoring.status).toBe('anchored');
  expect((await first.seal()).anchoring.status).toBe('pending');
});
