import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { startLog } from '../../support/log-process.js';
import { connect, connect2 } from '../../support/mcp-client.js';
import { askingPolicy } from '../../support/mcp-scene.js';
import { recordedOps } from '../../support/recorded-ops.js';
import { PROJECT } from '../../support/shell.js';

const [SERVER_1, SERVER_2] = ['mcp-server.js', 'mcp-server-2.js'].map((name) => [
  process.execPath,
  join(PROJECT, 'test/support', name),
]);
const PROBE = '{"jsonrpc":"2.0","id":1,"method":"server/discover"}\n';
const FAITHFUL = 'the replay has the root of its original';
const cwd = temporaryFolder();
let log;
beforeAll(async () => void (log = await startLog()));
afterAll(() => log?.remove());

const proxy = (flags, server, env) => ({
  command: process.execPath,
  args: [HOLDFAST_BIN, 'record', ...flags, '--', ...server],
  cwd,
  env,
});
const read = (path) => readFileSync(join(cwd, path), 'utf8');
const call = async (client, name) => (await client.callTool({ name, arguments: {} })).content[0].text;
const user = () => ({ action: 'accept', content: { answer: 'Ada' } });

async function agent({ client, tasks }) {
  await client.listTools();
  const told = [await call(client, 'payments.refund')];
  for (const name of ['report', 'survey']) {
    const { task } = await tasks.callTool({ name, arguments: {} });
    const onUpdate = ({ inputRequests }) => inputRequests && tasks.update(task.taskId, { name: user() });
    told.push((await tasks.waitFor(task.taskId, { onUpdate })).result.content[0].text);
  }
  await client.close();
  return told;
}

test('client and server 2.x: a probe, a question and tasks make one run, which replays', async () => {
  const policy = join(PROJECT, 'examples/refund-policy.toml');
  const flags = [
    '--out',
    'live',
    '--run',
    'two/1',
    '--policy',
    policy,
    '--marks',
    'require',
    '--label',
    'ticket=a=1',
  ];
  const live = await connect2(proxy(flags, SERVER_2, log.env), user);
  const told = await agent(live);
  expect(told).toEqual(['refunded: Ada', 'the report', 'thanks, Ada']);
  expect(live.errors).toEqual([]);
  expect((await recordedOps(join(cwd, 'live'))).map(({ outcome }) => outcome.output.content[0].text)).toEqual(
    told,
  );
  expect(JSON.parse(read('live/run_details.json'))).toMatchObject({
    labels: { ticket: 'a=1' },
    mcp_server: { name: 'test-2', version: '2.1', tools: 4 },
  });
  expect(
    (await holdfast(['verify', 'live', '--recorder', 'local', '--run', 'two/1'], { cwd, env: log.env }))
      .status,
  ).toBe(0);

  const replay = await connect2(proxy(['--out', 'again', '--replay', 'live'], SERVER_2), user);
  expect(await agent(replay)).toEqual(told);
  expect(await replay.stderr).toContain(FAITHFUL);
  expect(await replay.stderr).not.toMatch(/^ran /m);
});

test('a probe leaves no run under a prefix, but a session without calls does', async () => {
  const { client } = await connect2(proxy(['--out', 'runs', '--run-prefix', 'desk'], SERVER_1, log.env));
  await client.close();
  const [name, ...others] = readdirSync(join(cwd, 'runs')).sort();
  expect(others).toEqual([`${name}.tlog-proof`]);
  const { json } = await holdfast(
    ['audit', 'runs', '--recorder', 'local', '--run-prefix', 'desk', '--json'],
    { cwd, env: log.env },
  );
  expect(json.runs).toMatchObject([{ status: 'genuine' }]);
  expect(JSON.parse(read(`runs/${name}/run_details.json`)).mcp_server).toEqual({
    name: 'test',
    version: '1',
  });
});

test('a probe is answered while the real session runs, and does it no harm', async () => {
  const real = proxy(['--out', 'both', '--run', 'two/both'], SERVER_2, log.env);
  const { client, stderr } = await connect(real);
  const probe = await holdfast(real.args.slice(1), { cwd, env: log.env, input: PROBE });
  expect(probe).toMatchObject({ status: 0, json: { id: 1 }, stderr: expect.stringContaining('no run') });
  await client.close();
  expect(await stderr).toContain('anchored;');
  expect((await holdfast(real.args.slice(1), { cwd, env: log.env, input: PROBE })).status).toBe(2);
});

test.each([
  ['1.x', connect, '2.x', connect2],
  ['2.x', connect2, '1.x', connect],
])('what the %s client recorded replays to the other', async (from, recording, _, replaying) => {
  const live = await recording(proxy(['--out', from], SERVER_2));
  await call(live.client, 'echo');
  await live.client.close();
  const replay = await replaying(proxy(['--out', `${from}-again`, '--replay', from], SERVER_2));
  expect(await call(replay.client, 'echo')).toBe('echoed');
  await replay.client.close();
  expect(await replay.stderr).toContain(FAITHFUL);
});

test.each([
  ['1.x', connect, SERVER_1, 'refunded'],
  ['2.x', connect2, SERVER_2, 'refunded: Ada'],
])(
  'the user of the %s client approves one call and declines the next',
  async (name, open, server, refunded) => {
    const decisions = [{ action: 'accept', content: { note: 'checked' } }, { action: 'decline' }];
    const elicit = ({ message }) =>
      message.includes('a refund needs approval') ? decisions.shift() : user();
    const flags = ['--out', `ask-${name}`, '--policy', askingPolicy(), '--marks', 'require'];
    const { client, errors } = await open(proxy(flags, server, log.env), elicit);
    expect(await call(client, 'payments.refund')).toBe(refunded);
    expect(await call(client, 'payments.refund')).toContain('refused');
    await client.close();
    expect(errors).toEqual([]);
    expect(read(`ask-${name}/agent_trace.json`)).toMatch(
      /approved\\":true,\\"by\\":\\"the user of test.*checked[^]*approved\\":false/,
    );

    const replay = await open(proxy(['--out', `asked-${name}`, '--replay', `ask-${name}`], server), user);
    expect(await call(replay.client, 'payments.refund')).toBe(refunded);
    await call(replay.client, 'payments.refund');
    await replay.client.close();
    expect(await replay.stderr).toContain(FAITHFUL);
  },
);

test('a call that waits for its mark is kept from the server, and lets a ping pass but no other request', async () => {
  const { client, stderr } = await connect(proxy(['--out', 'held', '--marks', 'require'], SERVER_1, log.env));
  onTestFinished(() => void process.kill(log.pid, 'SIGCONT'));
  process.kill(log.pid, 'SIGSTOP');
  const order = [];
  await Promise.all([
    call(client, 'echo').then((text) => order.push(text)),
    client.listTools().then(() => order.push('list')),
    client.ping().then(() => order.push('ping')),
  ]);
  process.kill(log.pid, 'SIGCONT');
  expect(order).toEqual(['ping', expect.stringContaining('did not acknowledge the mark'), 'list']);
  await client.close();
  expect(await stderr).not.toContain('ran echo');
});

test('piped calls that wait for their marks all reach the server, in order, before its input ends', async () => {
  const names = ['echo', 'payments.refund', 'fail'];
  const input = names
    .map((name, id) =>
      JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params: { name, arguments: {} } }),
    )
    .join('\n');
  const args = ['record', '--out', 'piped', '--marks', 'wait', '--', ...SERVER_1];
  const { stderr } = await holdfast(args, { cwd, env: log.env, input });
  expect(stderr.match(/(?<=^ran ).*/gm)).toEqual(names);
});
