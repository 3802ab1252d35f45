import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import Fastify from 'fastify';
import { expect, it, onTestFinished, vi } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment, startLog } from '../../support/log-process.js';
import { makeBundle } from '../../support/make-bundle.js';
import { MemoryLog } from '../../support/memory-log.js';
import { startMockLog } from '../../support/mock-log.js';
import { fileOf, grow, rootOf } from '../../support/monitor-scene.js';

/** A log of static files that leaves the request for `mock.withheld` hanging. */
async function tiledLog(size) {
  const mock = await startMockLog({ log: grow(new MemoryLog(), size) });
  mock.intercept = ({ path }, _honest, response) => {
    if (path === mock.withheld) return;
    const file = fileOf(mock.log, path.slice(1));
    response.writeHead(file ? 200 : 404).end(file);
  };
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'trust.txt'), mock.trust);
  const args = ['monitor', '--state', 'mirror', '--trust', 'trust.txt'];
  const start = (...flags) => {
    const child = spawn(process.execPath, [HOLDFAST_BIN, ...args, ...flags], {
      cwd,
      env: cleanEnvironment(),
    });
    onTestFinished(() => child.kill('SIGKILL'));
    const running = { child, stdout: '', exited: once(child, 'close') };
    child.stdout.on('data', (text) => (running.stdout += text));
    return running;
  };
  return { mock, cwd, start, run: (...flags) => holdfast([...args, '--once', ...flags], { cwd }) };
}

const until = (check) => vi.waitFor(check, { timeout: 30_000 });

it('mirrors a real log for a static file server, verify and another monitor', async () => {
  const log = await startLog();
  onTestFinished(() => log.remove());
  const cwd = temporaryFolder();
  const run = (...args) => holdfast([...args, '--json'], { cwd, env: log.env });
  const roots = Array.from({ length: 300 }, (_, i) => ({ run: `r${i % 100}`, events: i, root: rootOf(i) }));
  await fetch(`${log.url}/roots/batch`, {
    method: 'POST',
    headers: { authorization: `Bearer ${log.token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ roots }),
  });
  const { folder } = makeBundle(join(cwd, 'bundle'));
  await run('anchor', folder, '--run', 'deploy/1', '--receipt', 'elsewhere.tlog-proof');

  const { json } = await run('monitor', '--state', 'mirror', '--once', '--watch', 'Local', '--max-open', '0');
  expect(json).toMatchObject({ ok: true, size: 301, checked: 301, findings: [] });
  expect(json.alerts.map(({ code }) => code)).toEqual([
    ...Array(301).fill('new_entry'),
    ...Array(100).fill('run_open'),
  ]);
  await log.stop();

  const files = Fastify().register(fastifyStatic, { root: join(cwd, 'mirror') });
  onTestFinished(() => files.close());
  const url = await files.listen({ host: '127.0.0.1', port: 0 });
  for (const [i, mirror] of [url, 'mirror'].entries()) {
    const second = await run('monitor', '--state', `second-${i}`, '--once', '--log', mirror);
    expect(second.json).toMatchObject({ ok: true, size: 301 });
    const verdict = await run('verify', folder, '--log', mirror, '--recorder', 'local', '--run', 'deploy/1');
    expect(verdict.json).toMatchObject({ ok: true, index: 300 });
  }
});

it('reports the entries of a scan in which it was killed, and leaves the mirror as it was', async () => {
  const { mock, cwd, start, run } = await tiledLog(3);
  await run();
  grow(mock.log, 3000);
  mock.withheld = '/tile/entries/002';
  const { child, exited } = start('--watch', 'ci', '--once', '--json');
  // It reads eight bundles ahead, so by now it has checked the first two.
  await until(() => expect(mock.requests.map(({ path }) => path)).toContain('/tile/entries/009'));
  child.kill('SIGKILL');
  await exited;
  expect(readFileSync(join(cwd, 'mirror/checkpoint'), 'utf8')).toBe(mock.log.checkpoint({ size: 3 }));

  mock.withheld = undefined;
  const { json } = await run('--watch', 'ci', '--json');
  expect(json).toMatchObject({ ok: true, size: 3003 });
  expect(new Set(json.alerts.map(({ id }) => id)).size).toBe(3000);
});

it('follows several recorders until it is stopped', async () => {
  const { mock, start, run } = await tiledLog(1);
  const running = start('--watch', 'ci', '--watch', 'cd', '--interval', '0.05', '--json');
  await until(() => expect(running.stdout).toContain('new_entry/0'));
  mock.log.append({ recorder: 'cd', root: rootOf(1) });
  await until(() => expect(running.stdout).toContain('new_entry/1'));
  expect((await run()).status).toBe(2);
  running.child.kill('SIGTERM');
  expect(await running.exited).toEqual([0, null]);
  expect(
    running.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).recorder),
  ).toEqual(['ci', 'cd']);
});

it('exits 3 for what is missing, and 1 from a fork on', async () => {
  const { mock, run } = await tiledLog(5);
  const { intercept, log } = mock;
  expect(await run()).toMatchObject({ status: 0, stdout: expect.stringContaining('passed every check') });
  mock.intercept = () => ({ status: 404, body: '' });
  expect((await run()).status).toBe(3);
  Object.assign(mock, { intercept, log: grow(log.fork(2), 4, 'forged') });
  expect(await run()).toMatchObject({ status: 1, stdout: expect.stringContaining('MISBEHAVIOUR fork') });
  mock.log = log;
  const { status, json } = await run('--json');
  expect({ status, ...json }).toMatchObject({ status: 1, ok: false, code: 'fork', alerts: [] });
});

it('says that the log lags, and exits 1 once that is a rollback', async () => {
  const { mock, run } = await tiledLog(5);
  const { log } = mock;
  await run();
  mock.log = log.fork(2);
  expect(await run()).toMatchObject({ status: 0, stdout: expect.stringMatching(/^.*size 2 after size 5/) });
  const { status, json } = await run('--max-lag', '0', '--json');
  expect([status, json.code]).toEqual([1, 'rollback']);
  mock.log = log;
  expect(await run()).toMatchObject({ status: 0, stdout: expect.stringContaining('rollback_ended') });
});

it('tries a log that fails again, for as long as --timeout says', async () => {
  const { mock, run } = await tiledLog(1);
  const { intercept } = mock;
  let failures = 2;
  mock.intercept = (...args) => (failures-- > 0 ? { status: 503, body: '' } : intercept(...args));
  expect((await run('--timeout', '0')).status).toBe(3);
  expect((await run('--timeout', '60')).status).toBe(0);
});

it('refuses wrong flags without printing a webhook', async () => {
  const { mock, run } = await tiledLog(0);
  const hook = ['--webhook', `${mock.url}/s3cret`];
  for (const flags of [
    [...hook, ...hook],
    ['--webhook', 's3cret'],
    ['--watch', 'no such name'],
  ]) {
    const { status, stdout, stderr } = await run(...flags, '--json');
    expect(status).toBe(2);
    expect(stdout + stderr).not.toContain('s3cret');
  }
});
