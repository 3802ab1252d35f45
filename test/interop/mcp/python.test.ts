import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { connect, connect2 } from '../../support/mcp-client.js';
import { askingPolicy } from '../../support/mcp-scene.js';
import { recordedOps } from '../../support/recorded-ops.js';
import { PROJECT } from '../../support/shell.js';
import { pythonWithMcp } from './python.js';

const ONE_REFUND = join(PROJECT, 'examples/refund-policy.toml');
let python;
beforeAll(() => void (python = pythonWithMcp()));

const pythonServer = () => [python, join(import.meta.dirname, 'server.py')];
const nodeServer = (name) => [process.execPath, join(PROJECT, 'test/support', name)];
const record = (flags, server) => [HOLDFAST_BIN, 'record', ...flags, '--', ...server];

async function pythonClient(args) {
  const script = join(import.meta.dirname, 'client.py');
  const { stdout, stderr } = await promisify(execFile)(python, [script, process.execPath, ...args]);
  return { told: JSON.parse(stdout), stderr };
}

test("Python's client and server: a retry spends budget once, and the run replays", async () => {
  const [out, again] = [temporaryFolder(), temporaryFolder()];
  const { told } = await pythonClient(record(['--out', out, '--policy', ONE_REFUND], pythonServer()));
  expect(told).toEqual(['refunded: Ada', expect.stringContaining('refused')]);
  expect(await recordedOps(out)).toMatchObject([{ outcome: { kind: 'ok' } }, { disposition: 'blocked' }]);
  expect(JSON.parse(readFileSync(join(out, 'run_details.json'), 'utf8')).mcp_server).toMatchObject({
    name: 'python',
    version: '3',
  });
  expect(await pythonClient(record(['--out', again, '--replay', out], pythonServer()))).toEqual({
    told,
    stderr: expect.stringContaining('the replay has the root of its original'),
  });
});

test.each([
  ['mcp-server.js', 'refunded'],
  ['mcp-server-2.js', 'refunded: Ada'],
])("the user of Python's client approves calls to %s", async (name, refunded) => {
  const flags = ['--out', temporaryFolder(), '--policy', askingPolicy()];
  expect((await pythonClient(record(flags, nodeServer(name)))).told).toEqual([refunded, refunded]);
});

test.each([
  ['1.x', connect, 'echo', 'echoed'],
  ['2.x', connect2, 'payments.refund', 'refunded: Ada'],
])("the %s client is recorded on Python's server", async (_, open, name, text) => {
  const out = temporaryFolder();
  const args = record(['--out', out, '--policy', askingPolicy()], pythonServer());
  const { client, errors } = await open({ command: process.execPath, args }, () => ({
    action: 'accept',
    content: { answer: 'Ada' },
  }));
  expect((await client.callTool({ name, arguments: {} })).content[0].text).toBe(text);
  await client.close();
  expect(errors).toEqual([]);
  expect(await recordedOps(out)).toMatchObject([{ outcome: { output: { content: [{ text }] } } }]);
});

test("each client is recorded on Python's server over HTTP, which redirects a URL that ends in a slash", async () => {
  const server = spawn(python, [...pythonServer().slice(1), '--http'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void server.kill('SIGKILL'));
  const url = `http://127.0.0.1:${Number(await once(server.stdout, 'data'))}/mcp/`;
  const remote = (out) => [HOLDFAST_BIN, 'record', '--out', out, '--policy', ONE_REFUND, '--url', url];

  const { told } = await pythonClient(remote(temporaryFolder()));
  expect(told).toEqual(['refunded: Ada', expect.stringContaining('refused')]);
  for (const open of [connect, connect2]) {
    const out = temporaryFolder();
    const { client, errors, stderr } = await open({ command: process.execPath, args: remote(out) });
    await client.callTool({ name: 'echo', arguments: {} });
    await client.close();
    expect(errors).toEqual([]);
    expect(await stderr).not.toContain('the server');
    expect(await recordedOps(out)).toMatchObject([
      { outcome: { output: { content: [{ text: 'echoed' }] } } },
    ]);
  }
});
