import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { HttpLogReader } from '#client';
import { parseTrustFile } from '#tlog';
import { verifyBundle } from '#verify';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { startCollector } from '../../support/collector-process.js';
import { ANA, BEN, bundleAt, recordCustomers } from '../../support/erasure-scene.js';
import { freePort } from '../../support/free-port.js';
import { filesWith } from '../../support/hidden-files.js';
import { startLog } from '../../support/log-process.js';

const KILLER = join(import.meta.dirname, '../../support/kill-at-write.cjs');
const ERASE_BEN = ['erase', '.', '--match', BEN, '--reason', 'request 112'];
const ONE_ERASURE = ['a', 'a.erasure-1', 'a.erasure-1.tlog-proof', 'a.tlog-proof'];

let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

const trust = () => readFileSync(log.trustPath, 'utf8');
const entries = async (query = {}) =>
  (await new HttpLogReader(log.url).listEntries({ limit: 1000, ...query })).entries;

/** A folder with the hidden run `a`, which is logged as `<prefix>/a`. */
async function scene(prefix, credential = { token: log.token }) {
  const cwd = temporaryFolder();
  await recordCustomers(join(cwd, 'a'), {
    name: `${prefix}/a`,
    log: { url: log.url, trust: trust(), ...credential },
  });
  const run = (args, env = {}) => holdfast(args, { cwd, env: { ...log.env, ...env } });
  return { cwd, run, listing: (folder = '') => readdirSync(join(cwd, folder)).sort() };
}

async function verify(folder) {
  const { open, receipt, erasures } = await bundleAt(folder);
  return verifyBundle(open(), {
    trust: parseTrustFile(trust()),
    log: new HttpLogReader(log.url),
    receipt,
    erasures,
  });
}

test('a customer is erased, and the run, its marks and its audit account for that', async () => {
  const { cwd, run, listing } = await scene('one');
  const dry = await run([...ERASE_BEN, '--dry-run'], { HOLDFAST_TOKEN: '' });
  expect(dry).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /^Would erase 5 values in 1 of 1 run, but the real run will fail: .*HOLDFAST_TOKEN/,
    ),
  });
  expect(listing()).toEqual(['a', 'a.tlog-proof']);

  const { status, stdout, stderr } = await run(ERASE_BEN);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(
    /^Erased 5 values.*call 1, step 2, call 3.*a\.erasure-1 is sealed.*Copies and backups are not reached/s,
  );
  expect(stdout).not.toContain(BEN);
  expect([listing(), filesWith(cwd, BEN), filesWith(cwd, ANA).length]).toEqual([ONE_ERASURE, [], 1]);

  const verdict = await run([
    'verify',
    'a',
    '--recorder',
    'local',
    '--run',
    'one/a',
    '--require-values',
    '--json',
  ]);
  expect(verdict.json).toMatchObject({
    ok: true,
    source: 'receipt',
    marks: { checked: true },
    values: { shown: 4, withheld: 0, erased: 5 },
  });
  const audit = ['audit', '.', '--recorder', 'local', '--run-prefix', 'one'];
  expect([(await run(audit)).status, (await run([...audit, '--allow-erased'])).status]).toEqual([1, 0]);
  expect((await run([...ERASE_BEN, '--json'])).json).toMatchObject({ ok: true, searched: 1, results: [] });
});

test('the first line tells of a text that is in no value, or only part of a word', async () => {
  const { run } = await scene('typed');
  const firstLine = async (...args) => (await run(args)).stdout.split('\n')[0];
  expect(await firstLine(...ERASE_BEN.with(3, 'ben@exmaple.com'))).toBe(
    'Erased nothing: no value in 1 run has the text to match',
  );
  expect(await firstLine('disclose', 'a', '--match', 'en@', '--out', join(temporaryFolder(), 'b'))).toMatch(
    /but in call 1, step 2, call 3 the text is only part of a longer word/,
  );
  expect(await firstLine(...ERASE_BEN.with(3, 'en@'), '--dry-run')).toMatch(/but .*part of a longer word/);
  const refused = await run([...ERASE_BEN, '--match', 'Ben Smiht'], { HOLDFAST_TOKEN: '' });
  expect(refused.stdout).toMatch(/^INCOMPLETE {2}Erased nothing, but 1 run could not be erased from/);
  expect(await firstLine(...ERASE_BEN, '--match', 'Ben Smiht')).toBe(
    'Erased 5 values in 1 of 1 run, but no value has the text of --match number 2',
  );
});

test('an erase that is killed at any write is finished by the next, with one erasure', async () => {
  let kills = 0;
  for (let isKilled = true; isKilled;) {
    const { cwd, run, listing } = await scene(`killed-${kills}`);
    const files = listing('a');
    const env = { NODE_OPTIONS: `--require ${JSON.stringify(KILLER)}`, KILL_AT: String(kills + 1) };
    isKilled = await run(ERASE_BEN, env).then(
      () => false,
      ({ signal }) => signal === 'SIGKILL',
    );
    // Nothing is gone unless an erasure accounts for it, and no second file has the text.
    expect(await verify(join(cwd, 'a'))).toMatchObject({ ok: true, values: { withheld: 0 } });
    expect(['a/hidden_values.jsonl']).toEqual(expect.arrayContaining(filesWith(cwd, BEN)));

    expect((await run(ERASE_BEN)).status, `after kill ${kills + 1}`).toBe(0);
    expect([listing(), listing('a'), filesWith(cwd, BEN)]).toEqual([ONE_ERASURE, files, []]);
    expect((await verify(join(cwd, 'a'))).values).toEqual({ shown: 4, withheld: 0, erased: 5 });
    if (isKilled) kills++;
  }
  expect(kills).toBeGreaterThan(10);
  const erasures = (await entries())
    .map(({ entry }) => entry.run)
    .filter((name) => /^killed.*erasure/.test(name));
  expect(erasures).toEqual(Array.from({ length: kills + 1 }, (_, i) => `killed-${i}/a.erasure-1`));
});

test("two processes at once keep each other's work", async () => {
  const { cwd, run } = await scene('both');
  const results = await Promise.all([run(ERASE_BEN), run(ERASE_BEN.with(3, ANA))]);
  expect(results).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect((await verify(join(cwd, 'a'))).values).toEqual({ shown: 0, withheld: 0, erased: 9 });
});

test("a log that is down, no credential, or another recorder's changes nothing here or in the log", async () => {
  const { cwd, run, listing } = await scene('refused');
  const data = ['--data', log.dataFolder, '--json'];
  const { token } = (await run(['recorder', 'add', 'other', ...data])).json;
  const key = join(temporaryFolder(), 'signer.key');
  const { publicKey } = (await run(['keygen', 'signer', '--out', key, '--json'])).json;
  await run(['recorder', 'add', 'signer', '--public-key', publicKey, ...data]);
  const size = (await entries()).length;
  for (const [env, status, code] of [
    [
      { HOLDFAST_URL: `http://127.0.0.1:${await freePort()}` },
      3,
      expect.stringMatching(/unreachable|unavailable/),
    ],
    [{ HOLDFAST_TOKEN: '' }, 2, 'no_credential'],
    [{ HOLDFAST_TRUST: '' }, 2, 'no_trust_file'],
    [{ HOLDFAST_TOKEN: token }, 2, 'forbidden'],
    [{ HOLDFAST_KEY: key }, 2, 'forbidden'],
  ]) {
    const result = await run([...ERASE_BEN, '--json'], env);
    expect({ status: result.status, ...result.json }).toMatchObject({ status, code, results: [] });
    expect([listing(), filesWith(cwd, BEN).length]).toEqual([['a', 'a.tlog-proof'], 1]);
  }
  expect(await entries()).toHaveLength(size);

  const signed = await scene('signed', { key: readFileSync(key, 'utf8') });
  expect((await signed.run([...ERASE_BEN, '--key', key])).status).toBe(0);
  const verdict = await signed.run([
    'verify',
    'a',
    '--recorder-key',
    publicKey,
    '--require-values',
    '--json',
  ]);
  expect(verdict.json).toMatchObject({ ok: true, values: { erased: 5 } });
});

test('what remains is listed with status 1, and what cannot be searched with 3', async () => {
  const { cwd, run } = await scene('remains');
  await run(['disclose', 'a', '--call', '0', '--out', 'for-ana.zip']);
  writeFileSync(join(cwd, 'scan.png'), Buffer.from([137, 0, 255]));
  const unsure = await run([...ERASE_BEN, '--dry-run', '--json']);
  expect({ status: unsure.status, ...unsure.json }).toMatchObject({
    status: 3,
    code: 'not_searched',
    remains: [{ path: 'scan.png', certain: false }],
  });

  await run(['export', 'a', '--out', 'all.zip']);
  await recordCustomers(join(cwd, 'plain'), { hide: false, labels: { customer: BEN } });
  const { status, stdout } = await run(ERASE_BEN);
  expect(status).toBe(1);
  expect(stdout).toMatch(
    /^INCOMPLETE {2}Erased 5 values in 1 of 4 runs, but what was selected remains in 3 places/,
  );
  expect(stdout).toMatch(
    /REMAINS +plain: .*not hidden.*REMAINS +plain: .*label.*REMAINS +all\.zip\/a: .*MAY REMAIN +scan\.png/s,
  );
  expect(stdout).not.toContain(BEN);
  expect((await run(ERASE_BEN.with(1, 'all.zip'))).status).toBe(1);
});

test('a run that was never logged needs --unanchored, which needs no log', async () => {
  const cwd = temporaryFolder();
  await recordCustomers(join(cwd, 'a'));
  for (const env of [{}, log.env])
    expect(await holdfast(ERASE_BEN, { cwd, env })).toMatchObject({
      status: 2,
      stdout: expect.stringContaining('--unanchored'),
    });
  const { status, stdout } = await holdfast([...ERASE_BEN, '--unanchored'], { cwd: join(cwd, 'a') });
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining('is in no log') });
  expect([readdirSync(cwd), filesWith(cwd, BEN)]).toEqual([['a', 'a.erasure-1'], []]);
});

test("with --receipts, the erasure's receipt goes there too", async () => {
  const { cwd, run, listing } = await scene('apart');
  cpSync(join(cwd, 'a'), join(cwd, 'runs/a'), { recursive: true });
  expect((await run([...ERASE_BEN.with(1, 'runs'), '--receipts', '.'])).status).toBe(0);
  expect(listing('runs')).toEqual(['a', 'a.erasure-1']);
  const verdict = await run(['verify', 'runs/a', '--receipts', '.', '--offline', '--json']);
  expect(verdict.json.values.erased).toBe(5);
});

test("a collector's own files are no remainder, but a trace that it has not sealed is", async () => {
  const cwd = temporaryFolder();
  const collector = await startCollector({ out: cwd, flags: ['--hide', '--idle', '600'] });
  onTestFinished(() => collector.remove());
  const post = (path, body = {}) =>
    fetch(collector.url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  const { id } = await (await post('/runs')).json();
  await post(`/runs/${id}/notes`, { thought: BEN });
  await post(`/runs/${id}/seal`);
  const erase = async () => (await holdfast([...ERASE_BEN, '--unanchored', '--json'], { cwd })).json;
  expect(await erase()).toMatchObject({ ok: true, results: [{ destroyed: 1 }] });
  expect(filesWith(cwd, BEN)).toEqual([]);

  const span = { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16), name: `mail to ${BEN}` };
  await post('/v1/traces', { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
  expect(await erase()).toMatchObject({ ok: false, remains: [{ kind: 'unsealed' }] });
});

test.each([
  [['.', '--reason', 'x'], 'say what to erase'],
  [['.', '--all'], '--reason'],
  [['.', '--all', '--call', '1', '--reason', 'x'], '--all'],
  [['.', '--call', '-1', '--reason', 'x'], 'whole number'],
  [['.', '--match', BEN, '--reason', `for ${BEN}`], 'the reason holds the text'],
  [['.', '--all', '--reason', 'x'], 'no Cogitator bundle'],
  [['gone', '--all', '--reason', 'x'], 'does not exist'],
])('wrong use %# is refused', async (args, message) => {
  const { status, stderr } = await holdfast(['erase', ...args]);
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) });
  expect(stderr).not.toContain(BEN);
});
