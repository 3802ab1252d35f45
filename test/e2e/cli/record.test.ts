import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { startLog } from '../../support/log-process.js';
import { connect } from '../../support/mcp-client.js';
import { recordedOps } from '../../support/recorded-ops.js';
import { PROJECT } from '../../support/shell.js';

const SERVER = [process.execPath, join(PROJECT, 'test/support/mcp-server.js')];
const POLICY = join(PROJECT, 'examples/refund-policy.toml');
const cwd = temporaryFolder();
let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

const record = (flags, env) =>
  connect({ command: process.execPath, args: [HOLDFAST_BIN, 'record', ...flags, '--', ...SERVER], cwd, env });
const run = (...args) => holdfast(args, { cwd, env: log.env });
const ran = async ({ stderr }) => (await stderr).match(/(?<=^ran ).*/gm) ?? [];

/** Resolves once the server is running the call. */
const hang = (client, options) =>
  new Promise(
    (onprogress) =>
      void client
        .callTool({ name: 'hang', arguments: {} }, undefined, { onprogress, ...options })
        .catch(() => {}),
  );

/** Everything that an agent can be told: a result, a failure, a protocol error, a refusal, a task's result. */
async function agent(client, amount = 0.1) {
  const call = (name, input = {}) =>
    client.callTool({ name, arguments: input }).catch(({ code, data }) => ({ code, data }));
  await client.listTools();
  const told = await Promise.all([
    call('echo', { amount, 'a\nb': '\ud800' }),
    call('fail'),
    call('login'),
    call('payments.refund'),
    call('payments.refund'),
  ]);
  const stream = client.experimental.tasks.callToolStream({ name: 'report', arguments: {} });
  for await (const { result, error } of stream) if (result ?? error) told.push(result?.content ?? error);
  await client.close();
  return told;
}

test('a run is gated, marked and anchored, and its replay tells the agent the same with no tool run', async () => {
  const direct = await agent((await connect({ command: SERVER[0], args: SERVER.slice(1) })).client);
  const live = await record(
    ['--out', 'live', '--policy', POLICY, '--run', 'mcp/1', '--marks', 'wait'],
    log.env,
  );
  const told = await agent(live.client);
  const refusal = {
    isError: true,
    content: [{ type: 'text', text: expect.stringContaining("a person's approval") }],
  };
  expect(told).toEqual(direct.with(4, refusal));
  expect(told.slice(2, 3)).toEqual([{ code: -32042, data: { elicitations: [] } }]);
  expect(live.errors).toEqual([]);
  expect(await ran(live)).toEqual(['echo', 'fail', 'login', 'payments.refund', 'report']);
  expect((await recordedOps(join(cwd, 'live'))).at(-1).outcome.output.content).toEqual([
    { type: 'text', text: 'the report' },
  ]);

  const { json } = await run(
    'verify',
    'live',
    '--recorder',
    'local',
    '--run',
    'mcp/1',
    '--policy',
    POLICY,
    '--json',
  );
  expect(json).toMatchObject({ ok: true, pinned: true, calls: { executed: 5, blocked: 1 } });
  const { entries } = await (await fetch(`${log.url}/entries?recorder=local&run=mcp/1`)).json();
  // The first call's start step is marked before the server sees it.
  expect(entries.map(({ events }) => events)).toEqual(expect.arrayContaining([0, 1, undefined]));

  const replay = await record(['--out', 'again', '--replay', 'live'], log.env);
  expect(await agent(replay.client)).toEqual(told);
  expect(await ran(replay)).toEqual([]);
  expect(await replay.stderr).toContain(
    `root ${json.root}; it is not anchored\nholdfast: the replay has the root of its original, which was not checked against a log`,
  );
  expect(existsSync(join(cwd, 'again.tlog-proof'))).toBe(false);

  const drifted = await record(['--out', 'drifted', '--replay', 'live']);
  await agent(drifted.client, 0.2);
  expect(await drifted.stderr).toContain('the replay drifted');
  expect(JSON.parse(readFileSync(join(cwd, 'drifted/drift_report.json'), 'utf8')).issues).toHaveLength(1);

  const taken = await run('record', '--out', 'other', '--run', 'mcp/1', '--', ...SERVER);
  expect(taken).toMatchObject({
    stdout: '',
    stderr: expect.stringMatching(/already has a run named mcp\/1.*--run-prefix/),
  });
  expect(existsSync(join(cwd, 'other'))).toBe(false);
});

test("the server can ask the client in mid-call, hears of a cancellation, and gets none of Holdfast's variables", async () => {
  const { client, errors, stderr } = await record(['--out', 'asks'], { ...log.env, API_KEY: 'its own' });
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: 'file:///work' }] }));
  const call = async (name) => (await client.callTool({ name, arguments: {} })).content[0].text;
  // The server numbers its requests from 0 and the client its calls from 1, so their ids meet.
  expect(await Promise.all([call('roots'), call('roots'), call('roots')])).toEqual(
    Array(3).fill('file:///work'),
  );
  const cancel = new AbortController();
  await hang(client, { signal: cancel.signal });
  cancel.abort('too slow');
  const variables = await call('environment');
  expect(variables).toContain('API_KEY');
  expect(variables).not.toContain('HOLDFAST');
  await client.close();

  expect(errors).toEqual([]);
  expect(await stderr).toContain('hang was cancelled');
  expect((await recordedOps(join(cwd, 'asks')))[3].outcome.error).toEqual({
    error_kind: 'drop',
    message: 'cancelled by the client: too slow',
  });
});

test('a call that hangs is sealed and anchored at the SIGTERM of a client that leaves', async () => {
  const { client, pid, stderr } = await record(['--out', 'hung'], log.env);
  await hang(client);
  const closed = client.close();
  process.kill(pid, 'SIGTERM');
  await closed;
  expect(await stderr).toContain('anchored;');
  expect((await recordedOps(join(cwd, 'hung')))[0].outcome.error.message).toBe(
    'holdfast got SIGTERM before the call was answered',
  );
  expect((await run('verify', 'hung')).status).toBe(0);
});

test('a server that dies leaves the client an error, and a sealed run', async () => {
  const { client, stderr } = await record(['--out', 'died']);
  await expect(client.callTool({ name: 'crash', arguments: {} })).rejects.toThrow(
    'the server exited with status 7',
  );
  expect(await stderr).toContain('sealed');
  expect(await recordedOps(join(cwd, 'died'))).toMatchObject([
    { tool_name: 'crash', outcome: { kind: 'err' } },
  ]);
});

test('the next start makes a bundle of a killed run, and leaves a living one alone', async () => {
  const flags = ['--out', 'runs', '--run-prefix', 'desk'];
  // It starts first, or it might still be trying the other's lock when that is killed.
  const living = await record(flags, log.env);
  const [own] = readdirSync(join(cwd, 'runs'));
  const killed = await record(flags, log.env);
  const name = readdirSync(join(cwd, 'runs')).find((other) => other !== own);
  await killed.client.callTool({ name: 'payments.refund', arguments: {} });
  process.kill(killed.pid, 'SIGKILL');
  await killed.stderr;

  const next = await record(flags, log.env);
  await next.client.close();
  await living.client.callTool({ name: 'echo', arguments: {} });
  await living.client.close();
  expect((await next.stderr).match(/\S+(?= was left unsealed)/g)).toEqual([join(cwd, 'runs', name)]);

  expect((await run('anchor', 'runs', '--run-prefix', 'desk')).stdout).toContain('1 new, 2 already anchored');
  expect(await recordedOps(join(cwd, 'runs', name))).toMatchObject([{ tool_name: 'payments.refund' }]);
  const { json } = await run('audit', 'runs', '--recorder', 'local', '--run-prefix', 'desk', '--json');
  expect(json.runs.map(({ status }) => status)).toEqual(Array(3).fill('genuine'));
});

test('a kill while the log is silent loses only the receipt, which anchor fetches', async () => {
  const { client, pid, stderr } = await record(['--out', 'cut', '--run', 'mcp/cut'], log.env);
  await client.callTool({ name: 'echo', arguments: {} });
  process.kill(log.pid, 'SIGSTOP');
  try {
    void client.close();
    await vi.waitFor(() => statSync(join(cwd, 'cut/witness_manifest.json')), 120_000);
    process.kill(pid, 'SIGKILL');
    await stderr;
  } finally {
    process.kill(log.pid, 'SIGCONT');
  }
  expect((await run('anchor', 'cut', '--run', 'mcp/cut')).status).toBe(0);
  const { json } = await run('verify', 'cut', '--recorder', 'local', '--run', 'mcp/cut', '--json');
  expect(json).toMatchObject({ ok: true, calls: { executed: 1 } });
});

test('with the log away calls go on, unless marks are required, and anchor finishes the job', async () => {
  const dead = createServer((socket) => socket.destroy());
  await once(dead.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void dead.close());
  const call = (...flags) =>
    holdfast(
      [
        'record',
        '--log',
        `http://127.0.0.1:${dead.address().port}`,
        '--timeout',
        '0',
        ...flags,
        '--',
        ...SERVER,
      ],
      {
        cwd,
        env: log.env,
        input:
          '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"payments.refund","arguments":{}}}',
      },
    );
  const [lenient, strict] = await Promise.all([
    call('--out', 'away', '--run', 'mcp/away'),
    call('--out', 'strict', '--marks', 'require'),
  ]);
  expect(lenient).toMatchObject({ status: 3, stdout: expect.stringContaining('refunded') });
  expect(lenient.stderr).toMatch(/To finish: holdfast anchor \S+away --run mcp\/away/);
  expect(strict.json.result.isError).toBe(true);
  expect(strict.stderr).not.toContain('ran payments');
  expect((await run('anchor', 'away', '--run', 'mcp/away')).status).toBe(0);
});
