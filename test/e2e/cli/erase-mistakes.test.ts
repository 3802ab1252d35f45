// What keeps a privacy officer from erasing too much, or believing that too little is enough.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startRun } from '#recorder';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { freePort } from '../../support/free-port.js';
import { filesWith } from '../../support/hidden-files.js';
import { startLog } from '../../support/log-process.js';

const [ANA, DIANA] = ['ana@example.com', 'diana@example.com'];
const POLICY =
  'schema_version = 1\n[[rules]]\nid = "no"\ntool_pattern = "pay.wire"\nverdict = "block"\nreason = "no"\n';

let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

/** Hidden runs under `live`, with a call of two values for each text. */
async function scene(prefix, runs) {
  const cwd = temporaryFolder();
  const settings = { url: log.url, trust: readFileSync(log.trustPath, 'utf8'), token: log.token };
  for (const [name, texts] of Object.entries(runs)) {
    const run = await startRun({
      out: join(cwd, 'live', name),
      name: `${prefix}/${name}`,
      log: settings,
      hide: true,
    });
    for (const to of texts) await run.tool('pay.refund', async (_request) => 'sent')({ to });
    await run.seal();
  }
  const run = (args, env = {}) => holdfast(args, { cwd, env: { ...log.env, ...env } });
  return {
    cwd,
    run,
    erase: (folder, ...args) => run(['erase', folder, '--reason', 'request 112', ...args]),
    audit: (folder) =>
      run(['audit', folder, '--recorder', 'local', '--run-prefix', prefix, '--allow-erased']),
    copy: (from, to, only = /./) => {
      for (const name of readdirSync(join(cwd, from)).filter((each) => only.test(each)))
        cpSync(join(cwd, from, name), join(cwd, to, name), { recursive: true });
    },
  };
}

test('a text that is a word in one run and part of a word in another needs a choice', async () => {
  const { cwd, run, erase } = await scene('word', { a: ['C-100'], b: ['other', 'C-1003'] });
  for (const more of [[], ['--dry-run']]) {
    expect(await erase('live', '--match', 'C-100', ...more)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/in live\/b \(call 1\); give --whole-word .* --part-of-word/),
    });
  }
  expect(filesWith(cwd, 'C-100')).toHaveLength(2);
  expect((await erase('live', '--match', 'C-100', '--part-of-word', '--dry-run')).stdout).toMatch(
    /^Would erase 4 values/,
  );
  expect((await run(['show', 'live', '--match', 'C-100', '--whole-word'])).stdout).toContain(
    '1 match in 1 bundle',
  );
  expect(await erase('live', '--match', 'C-100', '--whole-word')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /^Erased 2 values in 1 of 2 runs, but --whole-word left 1 call.*live\/b: left call 1/s,
    ),
  });
  expect(filesWith(cwd, 'C-100')).toEqual(['live/b/hidden_values.jsonl']);
});

test("an e-mail address is never taken for part of somebody else's", async () => {
  const { cwd, run, erase } = await scene('mail', {
    a: [`Write to ${ANA}.`, DIANA, `jo.${ANA}`, `${ANA}.au`],
  });
  const refusal = { status: 2, stderr: expect.stringContaining('(call 1, call 2, call 3)') };
  const disclose = ['disclose', 'live/a', '--match', ANA, '--out', 'copy'];
  expect(await run(disclose)).toMatchObject(refusal);
  expect(readdirSync(cwd)).toEqual(['live']);
  expect((await run([...disclose, '--whole-word', '--json'])).json.items).toMatchObject([{ name: 'call 0' }]);
  expect((await erase('live', '--match', ANA, '--whole-word', '--json')).json.results).toMatchObject([
    { items: ['call 0'] },
  ]);
  expect(await erase('live', '--match', ANA)).toMatchObject(refusal);
});

test('erase refuses selectors of two kinds, and disclose warns of them', async () => {
  const { run, erase } = await scene('mix', { a: [ANA, 'ben'] });
  const mix = ['--tool', 'pay.refund', '--match', ANA];
  expect(await erase('live', ...mix)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('not by two'),
  });
  expect((await run(['disclose', 'live/a', ...mix, '--out', 'copy'])).stdout).toMatch(
    /^copy: discloses 4 of 4 .*\nWarning: the flags add up/,
  );
});

test('a backup says that it still has erased values, and is erased from with the same erasure', async () => {
  const { run, erase, audit, copy } = await scene('backup', { a: [ANA, 'ben'] });
  copy('live', 'backup');
  await erase('live', '--match', ANA);
  copy('live', 'backup', /erasure/);
  for (const args of [['verify'], ['show'], ['show', '--csv']]) {
    const { stdout } = await run([...args, 'backup/a']);
    expect(stdout).toMatch(/OK {2}backup\/a: .*, but 2 values that a logged erasure names are still here/);
    expect(stdout).toMatch(/STILL HERE: 2 of the 2 values/);
    expect(stdout).toContain('the erasure backup/a.erasure-1 names');
    expect(stdout).not.toContain('values erased');
  }
  expect((await audit('backup')).stdout).toMatch(
    /\nOK .*but values that a logged erasure names are still here, in 1 bundle/,
  );

  expect((await erase('backup', '--match', ANA)).stdout).toContain('a.erasure-1 was already sealed');
  expect(await audit('backup')).toMatchObject({
    status: 0,
    stdout: expect.not.stringContaining('still here'),
  });
});

test('copies that were erased from apart get a warning, and sharing their erasures mends both audits', async () => {
  const { erase, audit, copy } = await scene('apart', { a: [ANA, 'ben'] });
  copy('live', 'backup');
  await erase('live', '--match', ANA);
  expect((await erase('backup', '--all')).stdout).toMatch(
    /^Erased .*, but the log has erasures that are not here.*apart\/a\.erasure-1 is in the log, and not here/s,
  );
  expect((await audit('live')).status).toBe(1);
  copy('live', 'backup', /erasure/);
  copy('backup', 'live', /erasure/);
  expect([(await audit('live')).status, (await audit('backup')).status]).toEqual([0, 0]);
});

test('an erase can be confirmed, and advises only flags that it has', async () => {
  const { run, erase } = await scene('confirm', { a: [ANA] });
  const all = ['erase', 'live', '--all', '--reason', 'x'];
  const down = await run([...all, '--timeout', '1'], {
    HOLDFAST_URL: `http://127.0.0.1:${await freePort()}`,
  });
  expect([down.status, down.stdout]).toEqual([3, expect.stringContaining('run the same command again')]);
  expect(down.stdout).not.toContain('--offline');
  expect((await run([...all, '--dry-run'], { HOLDFAST_TRUST: '' })).stdout).toContain(
    'the real run will fail',
  );
  expect((await run([...all, '--dry-run'])).stdout).toMatch(/^Would erase 2 values in 1 of 1 run\n/);

  await erase('live', '--match', ANA);
  expect(await erase('live', '--match', ANA, '--dry-run')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /^Nothing is left to erase.*a\.erasure-1 has this reason, and names 2 values/s,
    ),
  });
});

test('show and policy check do not take an erasure for a run', async () => {
  const { cwd, run, erase } = await scene('kinds', { a: [ANA] });
  await erase('live', '--all');
  const text = (await run(['show', 'live'])).stdout;
  expect(text).toMatch(/an erasure, which names 2 values.*reason +"request 112".*Of 1 run and 1 erasure/s);
  const csv = (await run(['show', 'live', '--csv'])).stdout;
  expect(csv).toContain('OK,live/a.erasure-1,erasure,');
  expect(text + csv).not.toMatch(/holdfast\.erase|[0-9a-f]{64}/);
  expect((await run(['show', 'live', '--match', 'request 112'])).stdout).toContain(
    "in this erasure's reason",
  );

  writeFileSync(join(cwd, 'policy.toml'), POLICY.replace('pay.wire', 'holdfast.*'));
  expect(await run(['policy', 'check', 'policy.toml', 'live'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^The policy judges 1 call as recorded.*\nPassed over 1 erasure/),
  });
});

test('show lists only refused calls, and names the tools if a pattern matches none', async () => {
  const cwd = temporaryFolder();
  const policy = join(cwd, 'policy.toml');
  writeFileSync(policy, POLICY);
  const run = await startRun({ out: join(cwd, 'a'), log: false, policy });
  run.note({ thought: 'Pay.' });
  for (const tool of ['pay.refund', 'pay.wire'])
    await run
      .tool(tool, async () => 'sent')()
      .catch(() => {});
  await run.seal();
  const show = (...args) => holdfast(['show', 'a', ...args], { cwd });
  expect((await show('--refused', '--json')).json.results[0].items).toMatchObject([{ tool: 'pay.wire' }]);
  expect((await show('--tool', '*')).stdout).toMatch(/\* stops at a dot.*\n.*"pay\.refund", "pay\.wire"/);
  expect((await show('--tool', 'PAY.*')).stdout).not.toContain('No tool matches');
});
