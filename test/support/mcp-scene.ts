import { join } from 'node:path';
import { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { Capturer, startRun } from '#recorder';
import { McpProxy } from '../../libs/mcp/src/proxy.js';
import { recordedOps } from './recorded-ops.js';
import { policyFile } from './recorded-run.js';
import { temporaryFolder } from './temporary-folder.js';

const POLICY = join(import.meta.dirname, '../../examples/refund-policy.toml');
export const rpc = (members) => `{"jsonrpc":"2.0",${members}}\n`;
export const call = (id, params = '"name":"echo"') =>
  rpc(`"id":${id},"method":"tools/call","params":{${params}}`);
export const result = (id, members = '"content":[]') => rpc(`"id":${id},"result":{${members}}`);
export const REFUND = '"name":"payments.refund"';
/** What makes a request one of MCP 2026-07-28, from a client that can do everything. */
export const MODERN = `"_meta":${JSON.stringify({
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {
    elicitation: {},
    extensions: { 'io.modelcontextprotocol/tasks': {} },
  },
})}`;

/** The path of a policy under which each refund needs approval. */
export function askingPolicy() {
  const rule = {
    id: 'refund',
    tool_pattern: 'payments.refund',
    verdict: 'ask',
    reason: 'a refund needs approval',
  };
  return policyFile('schema_version = 2\ndefault = "allow"', rule);
}

/** A proxy in this process. Each of `client` and `server` sends a line, and resolves with what both sides got for it. */
export async function scene(options = { policy: POLICY }) {
  const out = temporaryFolder();
  const run = await startRun({ out, log: false, ...options });
  let got = {};
  const sink = (side) =>
    new Writable({
      write(line, _, done) {
        got[side] = (got[side] ?? '') + line;
        done();
      },
    });
  const proxy = new McpProxy({
    client: sink('client'),
    server: sink('server'),
    run: async () => run,
    isReplay: 'replay' in options,
    capturer: new Capturer(undefined, options.secrets),
    warn() {},
  });
  const send = (method) => async (line) => {
    got = {};
    await proxy[method](line && Buffer.from(line));
    // A replay takes one turn of the event loop for each thing that it hands out.
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    return got;
  };
  const seal = () => proxy.close('it is over').then(() => run.seal({ graceMs: 0 }));
  onTestFinished(seal);
  const ops = () =>
    seal().then(async () => (await recordedOps(out)).sort((a, b) => a.tool_call_idx - b.tool_call_idx));
  return { out, proxy, client: send('fromClient'), server: send('fromServer'), seal, ops };
}

export function expectError({ client, server }, id, words) {
  expect(server).toBeUndefined();
  expect(JSON.parse(client)).toMatchObject({ id, error: { message: expect.stringContaining(words) } });
}

/** The result in the one line that the client got. */
export const told = ({ client }) => JSON.parse(client).result;
