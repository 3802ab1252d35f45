import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseReceipt, verifyReceipt } from '#anchor';
import { parseTrustFile } from '#tlog';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { startLog } from '../../support/log-process.js';
import { makeBundle } from '../../support/make-bundle.js';

const cwd = temporaryFolder();
let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

const run = (args, env) => holdfast(args, { cwd, env: { ...log.env, ...env } });
const entryIn = (path) =>
  verifyReceipt(
    parseReceipt(readFileSync(join(cwd, path), 'utf8')),
    parseTrustFile(readFileSync(log.trustPath, 'utf8')),
  ).entry;

test('a bundle is anchored once, and its name then takes no other', async () => {
  const { root, manifestHash } = makeBundle(join(cwd, 'one'), { seed: 1 });
  const first = await run(['anchor', 'one', '--run', 'deploy/1']);
  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining('new entry') });
  expect(first.stderr).toContain('public for ever');
  const entry = entryIn('one.tlog-proof');
  expect(entry).toMatchObject({ recorder: 'local', run: 'deploy/1', root, manifest: manifestHash });

  const again = await run(['anchor', 'one', '--run', 'deploy/1']);
  expect(again.stdout).toContain(`already anchored at ${new Date(entry.time).toISOString()}`);

  const forged = makeBundle(join(cwd, 'one'), { seed: 2 });
  const { status, json } = await run(['anchor', 'one', '--run', 'deploy/1', '--json']);
  expect({ status, ...json }).toMatchObject({
    status: 1,
    code: 'conflict',
    root: forged.root,
    original: { root },
  });
  expect(entryIn('one.tlog-proof')).toEqual(entry);
});

test('a folder of bundles is anchored, and again by a glob that catches its receipts', async () => {
  const names = ['a', 'b', 'c'];
  names.forEach((name, seed) => makeBundle(join(cwd, 'runs', name), { seed }));
  const { json } = await run(['anchor', 'runs', '--run-prefix', 'nightly', '--json']);
  expect(json).toMatchObject({
    ok: true,
    results: names.map((name) => ({ created: true, run: `nightly/${name}` })),
  });

  const glob = readdirSync(join(cwd, 'runs')).map((name) => `runs/${name}`);
  const { stdout } = await run(['anchor', ...glob, '--run-prefix', 'nightly', '--receipts', 'kept/here']);
  expect(stdout).toContain('3 runs: 0 new, 3 already anchored, 0 failed.');
  expect(entryIn('kept/here/b.tlog-proof').run).toBe('nightly/b');
});

test('a bare root is taken in capitals and with a line end', async () => {
  const root = 'c0ffee12'.repeat(8);
  expect((await run(['anchor', `${root.toUpperCase()}\r`], { HOLDFAST_URL: undefined })).status).toBe(0);
  expect(entryIn(`${root}.tlog-proof`)).toEqual({ time: expect.any(Number), recorder: 'local', root });
});

test('a key from keygen signs once it is registered, and wins over a token', async () => {
  const { publicKey } = (await run(['keygen', 'release', '--json'])).json;
  const anchor = () => run(['anchor', 'ab'.repeat(32), '--key', 'release.key', '--json']);
  expect(await anchor()).toMatchObject({ status: 2, stdout: expect.stringContaining('"unauthorized"') });
  await run(['recorder', 'add', 'release', '--public-key', publicKey, '--data', log.dataFolder]);
  expect((await anchor()).json).toMatchObject({ ok: true, recorder: 'release', recorderKey: publicKey });
});

test('the file that trust writes is all that anchoring needs besides a token', async () => {
  expect((await run(['trust', log.url, '--out', 'fetched.txt'])).status).toBe(0);
  const { json } = await run(['anchor', 'cd'.repeat(32), '--trust', 'fetched.txt', '--json'], {
    HOLDFAST_URL: undefined,
    HOLDFAST_TRUST: 'missing',
  });
  expect(json).toMatchObject({ ok: true, created: true });
});
