// The log runs in a thread of its own, which must end as a whole program would.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startLog } from '../../support/log-process.js';
import { writeSignerModule } from '../../support/signer-module.js';
import { temporaryFolder } from '../../support/temporary-folder.js';
import { expectEventually } from '../../support/watched-log.js';

/** A log whose thread runs `code` on SIGHUP. */
async function startWith(code, flags) {
  const preload = `import { resourceLimits } from 'node:worker_threads';
    import { onSignal } from '${new URL('../../support/on-signal.js', import.meta.url)}';
    onSignal('SIGHUP', () => { ${code} })`;
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(preload)}` };
  const log = await startLog({ env, flags });
  onTestFinished(() => log.remove());
  return log;
}

test('has its larger young generation with no flag for node', async () => {
  const log = await startWith('console.log(`young ${resourceLimits.maxYoungGenerationSizeMb} MB`)');
  void log.kill('SIGHUP');
  await expectEventually(() => log.stdout).toContain('young 192 MB');
});

test('keeps its last lines when it fails, and the program exits 3 with the cause', async () => {
  const log = await startWith(`for (let i = 0; i < 5; i++) process.emit('warning', new Error('a last line'));
    throw new Error('it broke')`);
  expect(await log.kill('SIGHUP')).toEqual({ status: 3, signal: null });
  expect(log.stderr.match(/a last line/g)).toHaveLength(5);
  expect(log.stderr).toContain('unexpected failure: it broke');
});

test('does not pass for a clean stop when it ends unasked', async () => {
  const log = await startWith('process.exit(0)');
  expect(await log.kill('SIGHUP')).toEqual({ status: 3, signal: null });
  expect(log.stderr).toContain("the server's thread ended");
});

test('ends a signer that hangs when a later signal stops the program at once', async () => {
  const signer = writeSignerModule(temporaryFolder());
  const log = await startWith('', signer.flags);
  signer.behave('block');
  const signed = signer.calls().length;
  const headers = { authorization: `Bearer ${log.token}` };
  void fetch(`${log.url}/roots`, { method: 'POST', headers, body: 'a'.repeat(64) }).catch(() => {});
  await expectEventually(() => signer.calls().length).toBeGreaterThan(signed);

  const impatience = setInterval(() => void log.kill('SIGINT'), 300);
  onTestFinished(() => clearInterval(impatience));
  // The signer shares the program's stderr, so this waits for it too, and it would block for a minute.
  const ended = await Promise.race([log.exited, sleep(45_000, 'still open', { ref: false })]);
  expect(ended).toEqual({ status: 3, signal: null });
});
