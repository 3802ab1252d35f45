import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { ANA, BEN, recordCustomers } from '../../support/erasure-scene.js';
import { filesWith } from '../../support/hidden-files.js';
import { startLog } from '../../support/log-process.js';

const cwd = temporaryFolder();
let log;
const run = (args, env = log.env) => holdfast(args, { cwd, env });
const record = (name, options = {}) =>
  recordCustomers(join(cwd, name), {
    name,
    log: { url: log.url, trust: readFileSync(log.trustPath, 'utf8'), token: log.token },
    ...options,
  });

beforeAll(async () => {
  log = await startLog();
  await record('a', { labels: { team: 'support' } });
  writeFileSync(join(cwd, 'a/notes.txt'), BEN);
});
afterAll(() => log?.remove());

test('one call is disclosed with no log, and verifies with the original receipt', async () => {
  const out = join(temporaryFolder(), 'new/copy');
  const { status, stdout } = await run(['disclose', 'a', '--call', '2', '--out', `${out}/`], {});
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /discloses 2 of 9.*call 2 \(pay\.refund\): arguments, output.*team=support.*crm\.find/s,
  );
  expect(readdirSync(join(out, '..'))).toEqual(['copy', 'copy.tlog-proof']);
  expect(readFileSync(`${out}.tlog-proof`)).toEqual(readFileSync(join(cwd, 'a.tlog-proof')));
  expect([filesWith(out, ANA), filesWith(out, BEN)]).toEqual([['hidden_values.jsonl'], []]);
  expect(statSync(join(out, 'hidden_values.jsonl')).mode & 0o077).toBe(0);
  expect((await run(['verify', out, '--recorder', 'local', '--run', 'a', '--json'])).json).toMatchObject({
    ok: true,
    source: 'receipt',
    covers: 'bundle',
    unlisted: [],
    values: { shown: 2, withheld: 7, erased: 0 },
  });
});

test.each([
  [[], 0],
  [['--tool', 'PAY.*', '--call', '0'], 6],
  [['--match', BEN, '--match', 'sent'], 7],
])('%j opens %i values in a zip, whose marks are checked offline', async (selectors, shown) => {
  const out = join(temporaryFolder(), 'copy.ZIP');
  expect((await run(['disclose', 'a', ...selectors, '--out', out, '--json'])).json).toMatchObject({
    ok: true,
    values: { shown },
    unchecked: [],
  });
  expect(readdirSync(join(out, '..'))).toEqual(['copy.ZIP']);
  const { json } = await run(['verify', out, '--offline', '--require-marks', '--json']);
  expect(json.results).toMatchObject([{ ok: true, unlisted: [], values: { shown } }]);
});

test('an erasure comes along only if it explains a selected value', async () => {
  await record('b');
  await run(['erase', 'b', '--call', '0', '--reason', 'the first request']);
  await run(['erase', 'b', '--call', '1', '--reason', 'the second request']);
  const folder = temporaryFolder();
  const { stdout } = await run([
    'disclose',
    'b',
    '--call',
    '1',
    '--call',
    '2',
    '--out',
    join(folder, 'copy'),
  ]);
  expect(stdout).toMatch(/call 1 .*no opening is left.*erasures +the second request\n/s);
  expect(filesWith(folder, 'the first request')).toEqual([]);
  const { json } = await run(['verify', join(folder, 'copy'), '--offline', '--json']);
  expect(json.values).toEqual({ shown: 2, withheld: 5, erased: 2 });
});

test('what must not be disclosed is refused, and nothing is written', async () => {
  await record('plain', { hide: false });
  for (const name of ['broken', 'mixed-up']) cpSync(join(cwd, 'a'), join(cwd, name), { recursive: true });
  appendFileSync(join(cwd, 'broken/hidden_values.jsonl'), '{}\n');
  cpSync(join(cwd, 'plain.tlog-proof'), join(cwd, 'mixed-up.tlog-proof'));
  mkdirSync(join(cwd, 'empty'));
  writeFileSync(join(cwd, 'taken.tlog-proof'), 'kept');
  symlinkSync('a', join(cwd, 'link'));
  symlinkSync('nowhere', join(cwd, 'dangling'));
  const before = readdirSync(cwd, { recursive: true });

  for (const [args, status, code] of [
    ['plain --out x', 2, 'not_hidden'],
    ['broken --out x', 1, 'bundle_not_intact'],
    ['mixed-up --out x.zip', 1, 'bundle_not_intact'],
    ['a --call 0 --call 4 --out x', 2, 'no_match'],
    ['a --call 0 --match cy@example.com --out x', 2, 'no_match'],
    ['a --tool pay --out x.zip', 2, 'no_match'],
    ['a --out empty', 2, 'file_exists'],
    ['a --out taken', 2, 'file_exists'],
    ['a --out dangling', 2, 'file_exists'],
    ['a --out a/x/y', 2, 'usage'],
    ['a --out link/x.zip', 2, 'usage'],
    ['a --out taken.tlog-proof/x', 2, 'unwritable_file'],
    // Its receipt's name would be too long for the file system.
    [`a --out ${'x'.repeat(250)}`, 2, 'unwritable_file'],
    ['. --out x', 2, 'usage'],
  ]) {
    const result = await run(['disclose', ...args.split(' '), '--json']);
    expect([result.status, result.json.code], args).toEqual([status, code]);
  }
  expect(readdirSync(cwd, { recursive: true })).toEqual(before);
});
