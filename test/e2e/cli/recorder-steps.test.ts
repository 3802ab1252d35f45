import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { LogClient } from '#client';
import { startRun } from '#recorder';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { startLog } from '../../support/log-process.js';
import { CRASHED_RUN, end, scriptedBundle, start, writeScriptedBundle } from '../../support/scripted-run.js';

const cwd = temporaryFolder();
let log;
const run = (line) => holdfast(line.split(' '), { cwd, env: log.env });
const write = (path, script, options?) => writeScriptedBundle(join(cwd, path), script, options);

beforeAll(async () => {
  log = await startLog();
  write('runs/crashed', CRASHED_RUN, { recovered: true });
  write('runs/whole', [end(0)]);
  const { status, stderr } = await run('anchor runs --run-prefix day');
  if (status !== 0) throw new Error(stderr);
});
afterAll(() => log?.remove());

const RECOVERED =
  'recovered from its journal and may be incomplete (1 call ended as "drop", and its tool may have run)';
const FACTS = { recovered: true, dropped: 1, approvals: { approved: 1, denied: 1 } };

it('verify says in its first line that a run was recovered, and counts its approvals', async () => {
  for (const flags of ['', ' --root-only', ' --unanchored']) {
    const { status, stdout } = await run(`verify runs/crashed${flags}`);
    expect(status).toBe(0);
    expect(stdout.split('\n')[0]).toContain(`, but the run was ${RECOVERED}`);
    expect(stdout).toMatch(/^ {2}approvals +1 approved, 1 denied$/m);
  }
  const [crashed, whole] = (await run('verify runs --json')).json.results;
  expect(crashed).toMatchObject({ ok: true, ...FACTS, unchecked: [{ name: 'recovered', dropped: 1 }] });
  expect(Object.keys(whole).filter((name) => name in FACTS)).toEqual([]);
  expect((await run('verify runs/whole')).stdout).not.toMatch(/approv|drop|recover/);
});

it('audit never shows a recovered run as plainly genuine, whether it passes or not', async () => {
  const audit = (folder) => run(`audit ${folder} --recorder local --run-prefix day`);
  const { status, stdout } = await audit('runs');
  expect(status).toBe(0);
  expect(stdout).toMatch(/^genuine \(recovered\) +day\/crashed .*\ngenuine +day\/whole /m);
  expect(stdout).toContain(`\nOK  2 genuine, but 1 run was ${RECOVERED}\n`);
  expect((await audit('runs --json')).json).toMatchObject({
    ok: true,
    summary: { genuine: 2, recovered: 1 },
    runs: [{ status: 'genuine', ...FACTS }, expect.not.objectContaining({ recovered: true })],
    unchecked: [{ name: 'recovered', count: 1, dropped: 1 }],
  });
  expect((await audit('runs/crashed')).stdout).toContain('FAILED  1 missing, 1 genuine (1 recovered)\n');
});

it('a sealed run cannot lose the word that it was recovered', async () => {
  write('stripped/crashed', CRASHED_RUN);
  expect(await run('verify stripped/crashed --recorder local --run day/crashed --json')).toMatchObject({
    status: 1,
    json: { code: 'manifest_mismatch' },
  });
});

it('whoever keeps a marked start step cannot change the call behind it', async () => {
  const request = start(0, 'pay', { cents: 90_000 });
  const forged = write('forged/pay', [request, end(0, 'pay', { cents: 9 })]);
  const client = new LogClient({ trust: readFileSync(log.trustPath, 'utf8'), token: log.token });
  await client.anchor({ run: 'night/pay', events: 1, root: scriptedBundle([request]).root });
  expect((await run('anchor forged/pay --run night/pay --json')).json.code).toBe('bundle_not_intact');
  await client.anchor({ run: 'night/pay', root: forged.root, manifest: forged.manifestHash });

  const failure = { status: 1, json: { code: 'recorder_step_mismatch' } };
  const verified = await run('verify forged/pay --json');
  expect(verified).toMatchObject(failure);
  expect(verified.json).toMatchObject({ anchored: true, marks: { checked: true, count: 1 } });
  expect(await run('verify forged/pay --root-only --json')).toMatchObject(failure);
  expect(await run('audit forged --recorder local --run-prefix night --json')).toMatchObject(failure);
  await expect(
    startRun({ out: join(cwd, 'again'), log: false, replay: forged.folder }),
  ).rejects.toMatchObject({
    code: 'bad_replay_source',
  });
  expect((await run('verify --witness forged/pay --recompute-witness-root')).status).toBe(0);
});
