import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { makeBundle } from '../../support/make-bundle.js';
import { PROJECT } from '../../support/shell.js';

const manual = readFileSync(join(PROJECT, 'docs/guides/policy.md'), 'utf8');
const blockOf = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'ms').exec(manual)[1];
const POLICY = blockOf('toml');

/** A folder with the manual's policy and, under runs/, a bundle with one refund for each of `refunds`. */
function project(refunds = {}) {
  const cwd = temporaryFolder();
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  write('policy.toml', POLICY);
  for (const [name, cents] of Object.entries(refunds)) {
    const steps = [{ calls: [{ tool: 'pay.refund', args: { cents } }] }];
    makeBundle(join(cwd, 'runs', name), { steps, policy: POLICY });
  }
  return { cwd, write, check: (...args) => holdfast(['policy', 'check', 'policy.toml', ...args], { cwd }) };
}

test("the manual's approvals are recorded, and checked as it shows", async () => {
  const { cwd, write } = project();
  write('strict.toml', POLICY.replace('"ask"', '"block"'));
  write('agent.mjs', blockOf('js'));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(PROJECT, join(cwd, 'node_modules/holdfast'));
  const printed = execFileSync(process.execPath, ['agent.mjs'], { cwd, env: cleanEnvironment() });
  expect(String(printed)).toBe('refunded 25000\nrefused by large-refund\n');

  const statuses = [];
  for (const [, command, shown] of blockOf('console').matchAll(/^\$ holdfast (.*)\n([^$]*)/gm)) {
    const { status, stdout, stderr } = await holdfast(command.split(' '), { cwd });
    expect({ stdout, stderr }).toEqual({ stdout: shown, stderr: '' });
    statuses.push(status);
  }
  expect(statuses).toEqual([0, 1]);
});

test('alone, a policy is compiled, and its likely mistakes are named', async () => {
  const { check, write } = project();
  expect((await check('--json')).json).toEqual({
    ok: true,
    policy: {
      digest: expect.stringMatching(/^[0-9a-f]{64}$/),
      version: 2,
      default: 'block',
      rules: 4,
      warnings: [],
    },
  });
  write('policy.toml', POLICY.replace('mail.**', '*'));
  expect(await check()).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^policy.toml compiles, but has 1 warning/),
    stderr: expect.stringMatching(/^holdfast: .*misses every name with a dot.*\n$/),
  });
  write('policy.toml', POLICY.replace('args.cents', 'cents'));
  const { status, json } = await check('--json');
  expect({ status, ...json }).toMatchObject({
    status: 2,
    code: 'invalid_policy',
    message: expect.stringContaining('rule 2 ("large-refund"), column 1 of when: "cents" is not a variable'),
  });
});

test('a call that ran unasked outweighs one that cannot be judged', async () => {
  const { check } = project({ hidden: '__secret__', small: 5, unasked: 20_000 });
  expect(await check('runs/hidden')).toMatchObject({
    status: 3,
    stdout: expect.stringMatching(
      /^Could not tell for 1 of 1 call\. No bundle was checked against a log\.\n/,
    ),
  });
  const { status, json } = await check('runs', '--json');
  expect({ status, ...json }).toMatchObject({
    status: 1,
    code: 'policy_differs',
    results: [
      { ok: false, code: 'policy_undecided', undecided: [{ call: 0 }] },
      { ok: true, samePolicy: true, calls: 1 },
      { ok: false, differences: [{ recorded: { treatment: 'ran' }, judged: { verdict: 'ask' } }] },
    ],
  });
});

test('a bundle that was edited to agree, or has lost a file, fails', async () => {
  const { cwd, write, check } = project({ edited: 20_000, gutted: 5, small: 5 });
  for (const name of ['runs/edited/agent_trace.json', 'runs/edited/tool_transcript.json'])
    write(name, readFileSync(join(cwd, name), 'utf8').replace('20000', '5'));
  rmSync(join(cwd, 'runs/gutted/meta.json'));
  expect(await check('runs/edited')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^1 bundle could not be used\./),
  });
  const { json } = await check('runs', '--json');
  expect(json.results.map(({ code }) => code)).toEqual(['bundle_not_intact', 'missing_file', undefined]);
});

test.each(['typo', 'policy.toml', 'ab'.repeat(32)])('%s is no bundle', async (path) => {
  expect(await project().check(path)).toMatchObject({ status: 2, stdout: '' });
});

test('only a policy with a condition loads the evaluator', async () => {
  const { cwd, write } = project({ small: 5 });
  write('plain.toml', POLICY.replace(/^when.*\n/m, ''));
  write('report.cjs', `process.on('exit', () => console.error(Object.keys(require.cache).join()));`);
  const env = { NODE_OPTIONS: '--require ./report.cjs' };
  const loads = async (command) => {
    const { status, stderr } = await holdfast(command.split(' '), { cwd, env });
    expect(status).toBe(0);
    return stderr.includes('@bufbuild');
  };
  expect(await loads('policy check policy.toml')).toBe(true);
  expect(await loads('policy check plain.toml')).toBe(false);
  expect(await loads('verify runs --unanchored --policy policy.toml')).toBe(false);
});
