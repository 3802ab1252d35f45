import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { recordedOps } from '../../support/recorded-ops.js';
import { PROJECT } from '../../support/shell.js';

const server = (script) => ['--', process.execPath, '-e', script];
const SLOW = server(`console.log('Server ready!');
  require('readline').createInterface(process.stdin).on('line', (line) =>
    setTimeout(console.log, 50, JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(line).id, result: { content: [] } })));`);
const ECHO = server('process.stdin.pipe(process.stdout)');
const call = (name) => `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}"}}`;
const ANSWER = '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}\n';

function start(command) {
  const cwd = temporaryFolder();
  const child = spawn(process.execPath, [HOLDFAST_BIN, 'record', '--out', 'run', ...command], {
    cwd,
    env: cleanEnvironment(),
  });
  child.stdin.on('error', () => {});
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    exited: once(child, 'exit').then(([status]) => status),
    ops: () => recordedOps(join(cwd, 'run')),
  };
}

test('piped requests get their answers and nothing else, and a folder takes one run', async () => {
  const cwd = temporaryFolder();
  const record = (tool, ...flags) => holdfast(['record', ...flags, ...SLOW], { cwd, input: call(tool) });
  const policy = ['--policy', join(PROJECT, 'examples/refund-policy.toml')];
  expect(await record('a', '--out', 'run/', ...policy)).toMatchObject({
    status: 0,
    stdout: ANSWER,
    stderr: expect.stringContaining('Server ready!'),
  });
  expect(await record('b', '--out', 'run')).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('--run-prefix'),
  });
  expect(await record('b', '--out', 'run', '--run-prefix', 'p')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("one run's folder"),
  });
  expect(readdirSync(cwd)).toEqual(['run']);
  expect(await recordedOps(join(cwd, 'run'))).toMatchObject([
    { tool_name: 'a', request: {}, outcome: { kind: 'ok' } },
  ]);

  expect(await record('a', '--out', 'same', '--replay', 'run', ...policy)).toMatchObject({ status: 0 });
  expect(await record('b', '--out', 'other', '--replay', 'run')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('drifted'),
  });
});

test.each(['SIGINT', 'SIGTERM', 'SIGHUP'])(
  '%s seals the run, and ends a server that ignores it',
  async (signal) => {
    const { child, exited, ops } = start(
      server(`process.on('SIGTERM', () => {}); setTimeout(() => {}, 30000);
      process.stdin.once('data', () => console.log(JSON.stringify({ jsonrpc: '2.0', method: 'pid', params: { pid: process.pid } })))`),
    );
    child.stdin.write(`${call('a')}\n`);
    const { pid } = JSON.parse(await once(child.stdout, 'data')).params;
    child.kill(signal);
    expect(JSON.parse(await text(child.stdout))).toMatchObject({
      id: 1,
      error: { message: expect.stringContaining(signal) },
    });
    expect(await exited).toBe(0);
    expect(await ops()).toMatchObject([{ outcome: { error: { error_kind: 'drop' } } }]);
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  },
);

/** It ignores the end of its input and SIGTERM, and keeps the proxy's stderr open for as long as it lives. */
const STUBBORN = `process.on('SIGTERM', () => {}); setTimeout(() => console.error('outlived'), 30000);
  console.log('{"jsonrpc":"2.0","method":"ready"}')`;
const IN_SHELL = ['--', 'sh', '-c', '"$0" -e "$1"; true', process.execPath, STUBBORN];
const IN_NEW_GROUP = server(
  `require('child_process').spawn(process.execPath, ['-e', ${JSON.stringify(STUBBORN)}], { detached: true, stdio: 'inherit' })`,
);

test.each([
  ['under a shell', 'SIGTERM', IN_SHELL],
  ['under a shell', 'SIGKILL', IN_SHELL],
  [
    'under npx',
    'the end of input',
    ['--', 'npx', '--offline', '-c', `node -e "eval(atob('${btoa(STUBBORN)}'))"`],
  ],
  ['in a process group of its own', 'SIGTERM', IN_NEW_GROUP],
])('a stubborn server %s ends when the proxy gets %s', async (_, signal, command) => {
  const { child } = start(command);
  const stderr = text(child.stderr);
  await once(child.stdout, 'data');
  if (signal.startsWith('SIG')) child.kill(signal);
  else child.stdin.end();
  expect(await stderr).not.toContain('outlived');
});

test("a secret reaches the server and the client, but no file, and not stderr, even the server's", async () => {
  const cwd = temporaryFolder();
  const KEY = 'sk-"4711"-é-0123456789';
  const leaky =
    server(`const { KEY } = process.env; console.log('x'.repeat(65) + KEY); console.error('key: ' + KEY);
    const reply = (id, answer) => console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    require('readline').createInterface(process.stdin).on('line', (line) => JSON.parse(line).id === 1
      ? reply(1, { result: { text: JSON.stringify(KEY), _meta: { 'io.modelcontextprotocol/serverInfo': { name: KEY } } } })
      : reply(2, { error: { code: 1, message: KEY } }));`);
  const input = [1, 2]
    .map((id) =>
      JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params: { name: 'a', arguments: { KEY } } }),
    )
    .join('\n');
  const flags = ['--out', 'run', '--secret-from-env', 'KEY', '--secret-from-env', 'OTHER'];
  const options = { cwd, input, env: { KEY, OTHER: 'other-secret' } };
  const { status, stdout, stderr } = await holdfast(['record', ...flags, ...leaky], options);
  expect(status).toBe(0);
  expect(stdout.match(/0123456789/g)).toHaveLength(3);
  expect(stderr).toContain('key: __secret__');
  const files = readdirSync(join(cwd, 'run')).map((name) => readFileSync(join(cwd, 'run', name), 'utf8'));
  const mistakes = [
    await holdfast(['record', '--out', 'other', '--secret-from-env', KEY, ...ECHO], options),
    await holdfast(['record', '--out', 'other', '--secret-from-env', 'KEY', '--', `server ${KEY}`], options),
  ];
  expect(mistakes).toMatchObject([{ status: 2 }, { status: 2 }]);
  expect([stderr, ...files, ...mistakes.map((mistake) => mistake.stderr)].join()).not.toContain('sk-');
});

test('a secret that is empty is wrong use', async () => {
  const args = ['record', '--out', 'run', '--secret-from-env', 'KEY', ...ECHO];
  expect(await holdfast(args, { env: { KEY: ' ' } })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('KEY is empty'),
  });
});

test.each(['s3://bucket/run', 'file/run'])(
  '--out %s is refused before the client says anything',
  async (out) => {
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, 'file'), '');
    for (const flags of [[], ['--run-prefix', 'p']]) {
      const args = [HOLDFAST_BIN, 'record', '--out', out, ...flags, ...ECHO];
      const child = spawn(process.execPath, args, { cwd, env: cleanEnvironment() });
      onTestFinished(() => void child.kill('SIGKILL'));
      expect(await once(child, 'exit')).toEqual([2, null]);
    }
    expect(readdirSync(cwd)).toEqual(['file']);
  },
);

test('a client that does not read holds its own writing up, and a signal still seals', async () => {
  const { child, exited, ops } = start(ECHO);
  await once(child.stderr, 'data');
  const line = `{"jsonrpc":"2.0","method":"note","params":{"text":"${'x'.repeat(2 ** 20)}"}}\n`;
  let taken = 0;
  const write = () => child.stdin.write(line, (error) => !error && ++taken < 100 && write());
  write();
  await sleep(700);
  expect(taken).toBeLessThan(10);
  child.kill('SIGTERM');
  expect(await exited).toBe(0);
  expect(await ops()).toEqual([]);
});

test('a line over the limit is refused, and the next one passes', async () => {
  const note = `{"jsonrpc":"2.0","method":"note","params":{"text":"${'é'.repeat(2 ** 22)}"}}\n`;
  const input = `${call('a'.repeat(2 ** 26))}\n${note}`;
  const { status, stdout } = await holdfast(['record', '--out', 'run', ...ECHO], { input });
  const [refusal, echoed] = stdout.split(/(?<=\n)/);
  expect(status).toBe(0);
  expect(JSON.parse(refusal).error.message).toContain('limit of 64 MiB');
  expect(echoed === note).toBe(true);
});

test('a server that fails is status 3', async () => {
  const { exited, ops } = start(server('process.exit(1)'));
  expect(await exited).toBe(3);
  expect(await ops()).toEqual([]);
});

test.each([
  [['--policy', 'missing.toml', ...ECHO], 'missing.toml does not exist'],
  [['--replay', 'missing', ...ECHO], 'missing'],
  [['--marks', 'require', ...ECHO], 'no trust file'],
  [['--', 'node server.js'], 'a word of its own'],
  [['--secret-from-env', 'NO_SUCH_KEY', ...ECHO], 'NO_SUCH_KEY is not set'],
  [['--label', 'ticket', ...ECHO], 'a key and a value'],
  [['--label', 'a=1', '--label', 'a=2', ...ECHO], 'twice'],
  [[], 'server command'],
])('%j is wrong use, and leaves nothing behind', async (args, words) => {
  const cwd = temporaryFolder();
  expect(await holdfast(['record', '--out', 'run', ...args], { cwd })).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(words),
  });
  expect(existsSync(join(cwd, 'run'))).toBe(false);
});

test('a folder that holds other things is refused', async () => {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'notes'));
  writeFileSync(join(cwd, 'notes/a.txt'), '');
  expect(await holdfast(['record', '--out', 'notes', ...ECHO], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('is not empty'),
  });
  expect(readdirSync(cwd, { recursive: true })).toEqual(['notes', 'notes/a.txt']);
});
