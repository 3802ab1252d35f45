// `ulimit -f` makes real writes fail. Where the space has to come back, test/support/full-disk.js stands in for it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { makeBundle } from '../../support/make-bundle.js';
import { MemoryLog } from '../../support/memory-log.js';
import { MOCK_TOKEN, startMockLog } from '../../support/mock-log.js';
import { fileOf, grow } from '../../support/monitor-scene.js';
import { recordedOps } from '../../support/recorded-ops.js';
import { PROJECT, startShell } from '../../support/shell.js';
import { startWitness } from '../../support/witness-process.js';

const until = (check) => vi.waitFor(check, { timeout: 30_000 });

async function setUp(log = new MemoryLog()) {
  const mock = await startMockLog({ log });
  mock.intercept = ({ path }, honest, response) =>
    path.startsWith('/tile/') ? void response.end(fileOf(log, path.slice(1))) : honest();
  const cwd = temporaryFolder();
  const at = (path) => join(cwd, path);
  writeFileSync(at('trust.txt'), mock.trust);
  const preload = {
    FULL_DISK: at('full'),
    NODE_OPTIONS: `--import=${pathToFileURL(join(PROJECT, 'test/support/full-disk.js')).href}`,
  };
  const env = { HOLDFAST_BIN, HOLDFAST_TRUST: at('trust.txt'), HOLDFAST_TOKEN: MOCK_TOKEN };
  const start = (script, more) =>
    startShell(`holdfast() { exec node "$HOLDFAST_BIN" "$@"; }; ${script}`, cwd, { ...env, ...more });
  const read = (path) => readFileSync(at(path), 'utf8');
  return { mock, at, read, preload, start, run: (script, more) => start(script, more).done };
}

test.each([
  'keygen ci --out new/ci.key',
  'trust "$URL" --out new/trust.txt',
  'anchor bundle --receipts new',
  'admin-token add --file new/admin.token',
])('%s leaves no file', async (command) => {
  const { mock, at, run } = await setUp();
  makeBundle(at('bundle'));
  mkdirSync(at('new'));
  const { status, output } = await run(`ulimit -f 0; holdfast ${command}`, { URL: mock.url });
  expect([status, output, readdirSync(at('new'))]).toEqual([2, expect.stringContaining('too large'), []]);
});

test.each(['add', 'retire'])('admin-token %s leaves the tokens as they were', async (command) => {
  const { at, read, run, preload } = await setUp();
  const tokens = `${MOCK_TOKEN}\n${MOCK_TOKEN.replace(/t$/, 'u')}\n`;
  writeFileSync(at('tokens'), tokens);
  writeFileSync(at('full'), '');
  const [limit, env] = command === 'add' ? [':', preload] : ['ulimit -f 0'];
  expect((await run(`${limit}; holdfast admin-token ${command} --file tokens`, env)).status).toBe(2);
  expect(read('tokens')).toBe(tokens);
});

test('output that is cut short is not a success', async () => {
  const { at, run } = await setUp();
  makeBundle(at('bundle'));
  writeFileSync(at('out'), ' '.repeat(1000));
  expect(
    await run('ulimit -f 1; holdfast verify bundle --unanchored --json >> out', { HOLDFAST_TRUST: '' }),
  ).toEqual({
    status: 3,
    output: expect.stringContaining('cannot write the output'),
  });
});

test('a run that cannot start leaves no folder', async () => {
  const { at, run } = await setUp();
  expect((await run('ulimit -f 0; holdfast record --out run -- node -e ""')).status).toBe(2);
  expect(existsSync(at('run'))).toBe(false);
});

test('the proxy refuses calls while the disk is full, and then goes on', async () => {
  const { at, preload } = await setUp();
  const SERVER = `require('readline').createInterface(process.stdin).on('line', (line) =>
    console.log(JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(line).id, result: { content: [] } })))`;
  const args = [HOLDFAST_BIN, 'record', '--out', at('run'), '--', process.execPath, '-e', SERVER];
  const proxy = spawn(process.execPath, args, { env: { ...cleanEnvironment(), ...preload } });
  onTestFinished(() => void proxy.kill('SIGKILL'));
  const answers = createInterface(proxy.stdout)[Symbol.asyncIterator]();
  const call = async (name) => {
    proxy.stdin.write(
      `${JSON.stringify({ jsonrpc: '2.0', id: name, method: 'tools/call', params: { name } })}\n`,
    );
    return JSON.parse((await answers.next()).value);
  };
  expect(await call('before')).toHaveProperty('result');
  writeFileSync(at('full'), '');
  expect((await call('during')).error.message).toContain('until there is room');
  rmSync(at('full'));
  expect(await call('after')).toHaveProperty('result');
  proxy.stdin.end();
  expect(await once(proxy, 'exit')).toEqual([0, null]);
  expect(await recordedOps(at('run'))).toMatchObject([{ tool_name: 'before' }, { tool_name: 'after' }]);
});

test('alerts that were cut short in the output are printed again, each on a line of its own', async () => {
  const { at, read, run } = await setUp(grow(new MemoryLog(), 3));
  writeFileSync(at('alerts'), '\n'.repeat(16 * 1024 - 10));
  const monitor = 'holdfast monitor --state mirror --once --watch ci >> alerts';
  expect((await run(`ulimit -f 16; ${monitor}`)).status).toBe(3);
  expect((await run(monitor)).status).toBe(0);
  expect(read('alerts').match(/^new_entry: entry \d seals/gm)).toHaveLength(3);
});

test('the monitor waits for space, with its folder and its output on the full disk', async () => {
  const { mock, at, read, start, preload } = await setUp(grow(new MemoryLog(), 1));
  const monitor = start(
    'holdfast monitor --state mirror --watch ci --interval 0.05 --json > alerts 2> remarks',
    preload,
  );
  await until(() => expect(read('remarks')).toContain('passed'));
  writeFileSync(at('full'), '');
  grow(mock.log, 2);
  mock.requests = [];
  await until(() =>
    expect(mock.requests.filter(({ path }) => path === '/checkpoint').length).toBeGreaterThan(3),
  );
  rmSync(at('full'));
  await until(() => expect(read('mirror/checkpoint')).toBe(mock.log.checkpoint()));
  expect((await monitor.interrupt()).status).toBe(0);
  expect(read('alerts').match(/(?<=new_entry\/)\d/g)).toEqual(['0', '1', '2']);
});

test('a monitor that is stopped before it could print its alerts does not exit 0', async () => {
  const { start } = await setUp(grow(new MemoryLog(), 1));
  const monitor = start('holdfast monitor --state mirror --watch ci > /dev/full');
  await monitor.printed(/cannot write the output/);
  expect((await monitor.interrupt()).status).toBe(3);
});

test('a witness cosigns nothing that it cannot keep, and goes on when there is room', async () => {
  const { mock, at, preload } = await setUp(grow(new MemoryLog(), 1));
  const witness = await startWitness({ logs: at('trust.txt'), env: preload });
  onTestFinished(() => witness.remove());
  const body = `old 0\n\n${mock.log.checkpoint()}`;
  const cosign = async () => (await fetch(`${witness.url}/add-checkpoint`, { method: 'POST', body })).status;
  writeFileSync(at('full'), '');
  expect(await cosign()).toBeGreaterThanOrEqual(500);
  expect(readdirSync(join(witness.dataFolder, 'checkpoints'))).toEqual(['origins.json']);
  rmSync(at('full'));
  expect(await cosign()).toBe(200);
});

test("a service's log goes on after a full disk, with whole lines and a count of the lost ones", async () => {
  const { at, read, run } = await setUp();
  const SCRIPT = `import { truncateSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    const { logger } = await import(${JSON.stringify(pathToFileURL(join(PROJECT, 'dist/libs/service/src/logger.js')))});
    for (const message of ['cut', 'lost', 'lost']) logger.info(message);
    await sleep(20);
    truncateSync('log');
    logger.info('again');`;
  writeFileSync(at('log'), '\n'.repeat(1023));
  const script = 'ulimit -f 1; exec node --input-type=module -e "$SCRIPT" 2>> log';
  expect((await run(script, { SCRIPT })).status).toBe(0);
  expect(
    `{${read('log')}`
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([{ msg: 'cut' }, { lost: 2 }, { msg: 'again' }]);
});
