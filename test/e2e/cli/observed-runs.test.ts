// What readers are told of runs that were recorded from outside their agent.
import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { JOURNAL_FILE } from '#bundle';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment, startLog } from '../../support/log-process.js';
import { BLOCKED, end, failed, writeScriptedBundle } from '../../support/scripted-run.js';

const cwd = temporaryFolder();
let log;
const run = (line) => holdfast(line.split(' '), { cwd, env: log.env });
const write = (path, script, options?) => writeScriptedBundle(join(cwd, path), script, options);
const observed = (...call) => ({ ...end(...call), role: 'observed' });
const unanswered = (call) => end(call, 'pay', {}, failed('drop'));

beforeAll(async () => {
  log = await startLog();
  write('runs/abandoned', [unanswered(0)], { abandoned: true });
  write('runs/mixed', [end(0), observed(1), observed(2), observed(3, 'pay', {}, BLOCKED), unanswered(4)]);
  write('runs/plain', [{ role: 'observed' }, end(0), unanswered(1)]);
  write('runs/traced', [observed(0)], { observed: true });
  write('quiet/one', [end(0, 'look')]);
  for (const line of ['anchor runs --run-prefix day', 'anchor quiet --run-prefix quiet']) {
    const { status, stderr } = await run(line);
    if (status !== 0) throw new Error(stderr);
  }
});
afterAll(() => log?.remove());

const DROPPED = '1 call ended as "drop", and its tool may have run';

it('verify passes them, and says in its first line what was not gated or may be missing', async () => {
  const { status, stdout } = await run('verify runs');
  expect(status).toBe(0);
  expect(
    stdout.match(/^OK .*/gm).map((line) => line.replace(/: intact and anchored, as entry \d+/, '')),
  ).toEqual([
    `OK  runs/abandoned, but the run was abandoned and may be incomplete (${DROPPED})`,
    'OK  runs/mixed, but 2 calls were observed, not gated',
    'OK  runs/plain',
    'OK  runs/traced, but the run was observed, not gated',
  ]);
  expect((await run('verify runs/plain')).stdout).toContain(`dropped   ${DROPPED}\n`);
  expect((await run('verify runs/traced --root-only')).stdout).toMatch(/^OK .*observed, not gated/);
});

it('verify --json has each fact only where it applies', async () => {
  const facts = (await run('verify runs --json')).json.results.map(
    ({ abandoned, observed, observedCalls, dropped, unchecked }) => ({
      abandoned,
      observed,
      observedCalls,
      dropped,
      unchecked: unchecked.map((facts) => ({ ...facts, message: undefined })),
    }),
  );
  expect(facts).toEqual([
    { abandoned: true, dropped: 1, unchecked: [{ name: 'abandoned', dropped: 1 }] },
    { observedCalls: 2, dropped: 1, unchecked: [{ name: 'observed_calls', count: 2 }] },
    { dropped: 1, unchecked: [] },
    { observed: true, unchecked: [{ name: 'observed' }] },
  ]);
});

it('audit never shows them as plainly genuine, whether it passes or not', async () => {
  const audit = (words) => run(`audit ${words} --recorder local --run-prefix day`);
  const { status, stdout } = await audit('runs');
  expect(status).toBe(0);
  expect(stdout.match(/^genuine.*?(?= +day)/gm)).toEqual([
    'genuine (abandoned)',
    'genuine (partly observed)',
    'genuine',
    'genuine (observed)',
  ]);
  expect(stdout).toContain(
    `\nOK  4 genuine, but 1 run was observed, not gated, and 1 run was abandoned and may be incomplete (${DROPPED}), and 2 calls were observed, not gated\n`,
  );
  expect((await audit('runs --json')).json).toMatchObject({
    summary: { genuine: 4, observed: 1, abandoned: 1 },
    runs: [{ abandoned: true }, { observedCalls: 2 }, { dropped: 1 }, { observed: true }],
  });
  expect((await audit('runs/traced')).stdout).toContain('FAILED  3 missing, 1 genuine (1 observed)\n');
});

it('the root keeps the word "observed", and the manifest the word "abandoned"', async () => {
  write('stripped/traced', [observed(0)]);
  write('stripped/abandoned', [unanswered(0)]);
  const verify = async (name, flags = '') =>
    (await run(`verify stripped/${name} --recorder local --run day/${name} --json${flags}`)).json;
  expect(await verify('traced', ' --root-only')).toMatchObject({ code: 'root_mismatch' });
  expect(await verify('abandoned')).toMatchObject({ code: 'manifest_mismatch' });
  expect(await verify('abandoned', ' --root-only')).toMatchObject({
    ok: true,
    unchecked: [{ name: 'files' }],
  });
});

describe("in a collector's folder", () => {
  const AUDIT = 'audit quiet --recorder local --run-prefix quiet';

  /** Root reads everything, unless it gives that power up. */
  function runUnprivileged(line) {
    const limits = ['setpriv', '--inh-caps=-all', '--bounding-set=-dac_override,-dac_read_search'];
    const [program, ...args] = [...(process.getuid() === 0 ? limits : []), process.execPath, HOLDFAST_BIN];
    const env = cleanEnvironment(log.env);
    return spawnSync(program, [...args, ...line.split(' ')], { cwd, env, encoding: 'utf8' });
  }

  function shut(path) {
    mkdirSync(join(cwd, path), { recursive: true });
    chmodSync(join(cwd, path), 0);
    onTestFinished(() => chmodSync(join(cwd, path), 0o700));
  }

  it('unreadable state is passed over and named, but no other unreadable folder is', () => {
    shut('quiet/.collector');
    shut('quiet/.hooks/locks');
    for (const line of ['verify quiet', 'anchor quiet --run-prefix quiet', AUDIT]) {
      const { status, stderr } = runUnprivileged(line);
      expect(stderr).toContain('passed over: quiet/.collector cannot be read');
      expect(status).toBe(0);
    }
    expect(JSON.parse(runUnprivileged(`${AUDIT} --json`).stdout).passedOver.sort()).toEqual([
      'quiet/.collector',
      'quiet/.hooks/locks',
    ]);
    shut('quiet/.other');
    expect(runUnprivileged(AUDIT).status).toBe(3);
  });

  it('a bundle in a state folder is audited like any other', async () => {
    write('hiding/.collector/forged', [end(0, 'forged')]);
    write('hiding/.hooks', [end(0, 'hidden')]);
    const { status, json } = await run('audit hiding --recorder local --run-prefix none --json');
    expect(status).toBe(1);
    expect(json.summary.unanchored).toBe(2);
  });

  it('open runs are passed over, and only the first ten are named', async () => {
    mkdirSync(join(cwd, 'busy/.collector'), { recursive: true });
    for (let i = 0; i < 12; i++) {
      mkdirSync(join(cwd, `busy/${i}`));
      writeFileSync(join(cwd, `busy/${i}`, JOURNAL_FILE), '');
    }
    const { stdout, stderr } = await run('audit busy --recorder local --run-prefix quiet');
    expect(stderr.match(/is not sealed; its collector or hook may still add to it/g)).toHaveLength(10);
    expect(stderr).toContain('passed over: 2 more\n');
    expect(stdout).toContain('Passed over, as not sealed or not readable: 12 folders.\nFAILED  1 missing');
  });
});
