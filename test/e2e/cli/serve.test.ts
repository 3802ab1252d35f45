import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment, SHIPPED_BIN, startLog } from '../../support/log-process.js';

async function serve(dataFolder) {
  const log = await startLog({ dataFolder, program: SHIPPED_BIN });
  onTestFinished(() => log.remove());
  return log;
}

test('the first start prints steps that work and no secret, and a signal ends it well', async () => {
  const log = await serve(join(temporaryFolder(), "it's a log"));
  await vi.waitFor(() => expect(log.stdout).toContain('holdfast verify'));
  expect(log.stdout).toMatch(/^Holdfast is starting\n/);
  for (const secret of [log.token, log.adminToken]) expect(log.stdout + log.stderr).not.toContain(secret);

  // From a clone the steps would leave a receipt in it, so this one goes elsewhere.
  const steps = log.stdout.match(/^ {2}(source|npx) .+/gm);
  const npx = `npx() { shift; "$NODE" "$BIN" "$@" --receipts "$RECEIPTS"; }`;
  const env = cleanEnvironment({ NODE: process.execPath, BIN: SHIPPED_BIN, RECEIPTS: temporaryFolder() });
  const { stdout } = await promisify(execFile)('bash', ['-ec', [npx, ...steps].join('\n')], { env });
  expect([steps.length, stdout]).toEqual([3, expect.stringContaining('Anchored examples/refund-run')]);

  expect(await log.kill('SIGINT')).toEqual({ status: 0, signal: null });
  await log.start();
  expect(await log.stop()).toEqual({ status: 0, signal: null });
  expect(log.stdout).toContain('(size 1)');
  expect(log.stdout).not.toContain('source');
});

test('init makes a log with no recorder, once, and migrate finds nothing to do', async () => {
  const data = join(temporaryFolder(), 'data');
  const init = () => holdfast(['init', '--data', data, '--origin', 'log.example/a', '--json']);
  expect((await init()).json).toMatchObject({
    ok: true,
    origin: 'log.example/a',
    trustFile: join(data, 'trust.txt'),
  });
  expect(existsSync(join(data, 'client.env'))).toBe(false);
  expect(await init()).toMatchObject({ status: 2, stderr: expect.stringMatching(/^holdfast: .+\n$/) });
  expect((await holdfast(['migrate', '--data', data, '--json'])).json).toEqual({ ok: true, applied: [] });
});

test('a bad setting is one sentence', async () => {
  const { status, stderr } = await holdfast(['serve', '--port', 'eighty']);
  expect([status, stderr]).toEqual([2, expect.stringMatching(/^holdfast: .*port.*\n$/i)]);
});
