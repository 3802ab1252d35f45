import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createContext, runInContext } from 'node:vm';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { AdminClient, HttpLogReader, LogClient } from '#client';
import { generateSignerKey, parseSignerKey, sha256, toBase64, toHex } from '#tlog';
import { temporaryFolder } from '../support/cli.js';
import { cleanEnvironment, startLog } from '../support/log-process.js';

const PACKAGE = join(import.meta.dirname, '../..');
const digest = (text) => toHex(sha256(text));
const codes = (results) => results.map((result) => (result.ok ? result.created : result.error.code));

let log, trust, client, admin;
beforeAll(async () => {
  log = await startLog();
  trust = readFileSync(log.trustPath, 'utf8');
  client = new LogClient({ trust, token: log.token });
  admin = new AdminClient({ url: log.url, token: log.adminToken });
});
afterAll(() => log?.remove());

test('a run is opened, marked, sealed and found again', async () => {
  const empty = await client.checkpoint();
  const opened = await client.anchor({ run: 'marked', events: 0, root: digest('0') });
  const marked = await client.anchor({ run: 'marked', events: 5, root: digest('5') });
  const seal = { run: 'marked', root: digest('end'), manifest: digest('manifest') };
  const sealed = await client.anchor(seal);
  expect([marked.entry.previous, sealed.entry.previous]).toEqual([opened.index, marked.index]);

  expect(await client.anchor(seal)).toMatchObject({ created: false, index: sealed.index });
  expect((await client.findSeal({ ...seal, recorder: 'local' })).entry).toEqual(sealed.entry);
  expect(await client.findSeal({ root: digest('5') })).toBeUndefined();
  expect(await client.getEntry(1e6)).toBeUndefined();
  const events = [];
  for await (const { entry } of client.entries({ recorder: 'local', run: 'marked' }))
    events.push(entry.events);
  expect(events).toEqual([0, 5, undefined]);
  const earlier = [];
  for await (const { entry } of client.entries({ run: 'marked', order: 'newest', before: sealed.index }))
    earlier.push(entry.events);
  expect(earlier).toEqual([5, 0]);
  for (const since of [empty, opened.checkpoint])
    expect((await client.checkpoint({ since })).size).toBe(sealed.index + 1);
  expect(await new HttpLogReader(log.url).readConsistency(1, 1e6)).toBeUndefined();

  const late = [
    { ...seal, root: digest('other') },
    { run: 'marked', events: 5, root: digest('other') },
    { run: 'marked', events: 9, root: digest('9') },
  ];
  const expected = ['conflict', 'conflict', 'run_sealed'];
  expect(codes(await client.anchorMany(late))).toEqual(expected);
  expect(await Promise.all(late.map((one) => client.anchor(one).catch(({ code }) => code)))).toEqual(
    expected,
  );
});

test("with another recorder's credential than the one that is named, nothing is logged", async () => {
  const seal = { run: 'named', root: digest('named') };
  for (const credential of [{ token: log.token }, { key: generateSignerKey('local') }]) {
    const mistaken = new LogClient({ trust, ...credential, recorder: 'someone' });
    await expect(mistaken.anchor(seal)).rejects.toMatchObject({ code: 'forbidden' });
  }
  const named = new LogClient({ trust, token: log.token, recorder: 'local' });
  expect((await named.anchor(seal)).created).toBe(true);
});

test('more roots than fit in a batch are all proved, and the first in a slot wins', async () => {
  const many = Array.from({ length: 1200 }, (_, i) => ({ run: `many/${i}`, root: digest(`many ${i}`) }));
  const results = await client.anchorMany([...many, many[1100], { ...many[1100], root: digest('late') }]);
  expect(codes(results)).toEqual([...many.map(() => true), false, 'conflict']);
});

test('a recorder with a key signs, also after a change of key', async () => {
  const [first, second] = [generateSignerKey('signer'), generateSignerKey('signer')];
  const publicKeyOf = (key) => toBase64(parseSignerKey(key).publicKey);
  const seal = { run: 'signed', root: digest('signed') };
  const { credential } = await admin.addRecorder({ name: 'signer', publicKey: publicKeyOf(first) });
  expect((await new LogClient({ trust, key: first }).anchor(seal)).recorderKey).toBe(publicKeyOf(first));

  await admin.addCredential('signer', { publicKey: publicKeyOf(second) });
  await admin.revokeCredential('signer', credential);
  const results = await new LogClient({ trust, key: second }).anchorMany([seal, { root: seal.root }]);
  expect(results.map(({ recorderKey }) => recorderKey)).toEqual([first, second].map(publicKeyOf));
  await expect(new LogClient({ trust, key: first }).anchor(seal)).rejects.toMatchObject({
    code: 'unauthorized',
  });
});

test('a recorder with a low rate gets through in the end', async () => {
  const { token } = await admin.addRecorder({ name: 'slow', ratePerSecond: 20 });
  const roots = Array.from({ length: 45 }, (_, i) => ({ root: digest(`slow ${i}`) }));
  expect(codes(await new LogClient({ trust, token }).anchorMany(roots))).toEqual(roots.map(() => true));
});

test('a mistyped path is not taken for a root that is not anchored', async () => {
  const lost = new LogClient({ trust, url: `${log.url}/v1` });
  await expect(lost.findSeal({ root: digest('end') })).rejects.toMatchObject({ code: 'log_unreadable' });
});

test("packed for a browser, it anchors with only the web's globals", async () => {
  const { outputFiles } = await build({
    entryPoints: [join(PACKAGE, 'dist/libs/client/src/public.js')],
    bundle: true,
    platform: 'browser',
    globalName: 'holdfast',
    write: false,
  });
  const web = {
    fetch,
    URL,
    AbortController,
    TextEncoder,
    TextDecoder,
    Uint8Array,
    crypto,
    performance,
    setTimeout,
    clearTimeout,
  };
  const page = createContext(web);
  runInContext(outputFiles[0].text, page);
  const anchored = await new page.holdfast.LogClient({ trust, token: log.token }).anchor({
    root: digest('page'),
  });
  expect(anchored.receipt).toMatch(/^c2sp.org\/tlog-proof@v1\n/);
});

test('the example in the manual runs, and the exports that it lists exist', async () => {
  const manual = readFileSync(join(PACKAGE, 'docs/reference/library.md'), 'utf8');
  const imports = [...manual.matchAll(/^\| `(holdfast\/.+?)` .*\| (`.+`) +\|$/gm)].map(
    ([, from, names]) => `export { ${names.replaceAll('`', '')} } from '${from}';\n`,
  );
  expect(imports.length).toBeGreaterThan(4);
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(PACKAGE, join(cwd, 'node_modules/holdfast'));
  writeFileSync(join(cwd, 'anchor.mjs'), /```js\n(.+?)```/s.exec(manual)[1] + imports.join(''));
  const args = ['anchor.mjs', join(PACKAGE, 'examples/refund-run')];
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    cwd,
    env: cleanEnvironment(log.env),
  });
  expect(stdout).toMatch(/^[0-9a-f]{64} verified\n$/);
});
