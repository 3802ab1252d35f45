import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment } from '../../support/log-process.js';

test("it runs every step, with none of the user's settings, and leaves nothing", async () => {
  const folder = temporaryFolder();
  const settings = [
    'URL',
    'TRUST',
    'TOKEN',
    'KEY',
    'DATA',
    'PORT',
    'HOST',
    'ORIGIN',
    'PUBLIC_URL',
    'WITNESSES',
  ];
  const unusable = [...settings.map((name) => `HOLDFAST_${name}`), 'DATABASE_URL'].map((name) => [
    name,
    'not usable',
  ]);
  const env = { ...Object.fromEntries(unusable), TMPDIR: folder };
  const { status, stdout, stderr } = await holdfast(['demo'], { env, cwd: folder });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(
    /BLOCKED.*3 reached a tool.*sealed as entry.*OK .*A {2}49\n +B {2}24\.5.*OK .*FAILED.*REFUSED/s,
  );
  expect(stdout).toMatch(/REFUSED.*Disclose.*<withheld>.*OK .*withheld.*Erase.*<erased>.*OK .*erased/s);
  expect(stdout).not.toContain('holdfast_');
  expect(readdirSync(folder)).toEqual([]);
});

test('--json gives the results alone', async () => {
  const { json } = await holdfast(['demo', '--json']);
  expect(json).toMatchObject({
    ok: true,
    calls: { executed: 3, blocked: 1 },
    drift: { kind: 'request', path: 'arguments.euros' },
    forgery: { consistent: true, anchor: 'conflict' },
    hidden: {
      disclosed: { shown: 2, withheld: 4, erased: 0 },
      erased: { shown: 4, withheld: 0, erased: 2 },
    },
  });
  expect(json.forgery.root).not.toBe(json.root);
});

test('it speaks before the log is up, and Ctrl-C then leaves nothing', async () => {
  const folder = temporaryFolder();
  const child = spawn(process.execPath, [HOLDFAST_BIN, 'demo'], {
    env: cleanEnvironment({ TMPDIR: folder }),
  });
  const closed = once(child, 'close');
  expect(String(await once(child.stdout, 'data'))).toMatch(/^Starting a temporary log.*\n$/);
  const holdsTheLog = () => expect(readdirSync(join(folder, readdirSync(folder)[0], 'log'))).not.toEqual([]);
  await vi.waitFor(holdsTheLog, { timeout: 40_000, interval: 20 });
  child.kill('SIGINT');
  expect(await closed).toEqual([3, null]);
  expect(readdirSync(folder)).toEqual([]);
});

test('a temporary folder that cannot be used is named', async () => {
  const { status, stderr } = await holdfast(['demo'], { env: { TMPDIR: join(temporaryFolder(), 'gone') } });
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining('set TMPDIR') });
});
