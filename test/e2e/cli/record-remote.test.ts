import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { startProxy } from '../../support/http-proxy.js';
import { connect, connect2 } from '../../support/mcp-client.js';
import { serveHttp, serveSdk1, serveSdk2 } from '../../support/mcp-http.js';
import { askingPolicy, call, rpc } from '../../support/mcp-scene.js';
import { recordedOps } from '../../support/recorded-ops.js';

const TOKEN = 'tok_5f0c1e77aa';
const INITIALIZE = rpc('"id":0,"method":"initialize","params":{}');
const record = (out, url, flags = [], env = {}) => ({
  command: process.execPath,
  args: [HOLDFAST_BIN, 'record', '--out', out, '--url', url, ...flags],
  env,
});
const accept = () => ({ action: 'accept', content: { answer: 'Ada' } });
const textOf = async (client, name, input = {}) =>
  (await client.callTool({ name, arguments: input })).content[0].text;
const patiently = (check) => vi.waitFor(check, { timeout: 30_000 });

test('a session is gated, resumed, renewed and ended, and its replay runs no tool', async () => {
  const [server, out] = [await serveSdk1(), temporaryFolder()];
  async function agent({ client, errors }) {
    client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: 'file:///home' }] }));
    await client.listTools();
    const told = [await textOf(client, 'payments.refund'), await textOf(client, 'poll')];
    server.sessions.clear();
    told.push(await textOf(client, 'roots'));
    const stream = client.experimental.tasks.callToolStream({ name: 'report', arguments: {} });
    for await (const { result } of stream) if (result) told.push(result.content[0].text);
    await client.close();
    expect([told, errors]).toEqual([['refunded', 'polled', 'file:///home', 'the report'], []]);
  }

  const live = await connect(record(out, server.url, ['--policy', askingPolicy()]), accept);
  await agent(live);
  expect(server.seen.slice(0, 4).map(({ what }) => what)).toEqual([
    'initialize',
    'notifications/initialized',
    'GET',
    'tools/list',
  ]);
  expect(server.seen[3].headers['mcp-protocol-version']).toBe('2025-11-25');
  expect([server.count('initialize'), server.count('DELETE'), server.sessions.size]).toEqual([2, 1, 0]);
  expect(await live.stderr).toContain('a new one was started');
  expect(JSON.parse(readFileSync(join(out, 'run_details.json'), 'utf8')).mcp_server).toMatchObject({
    url: server.url,
    name: 'test',
  });
  expect((await holdfast(['verify', out, '--unanchored'])).status).toBe(0);

  const replay = await connect(record(temporaryFolder(), server.url, ['--replay', out]));
  await agent(replay);
  expect(await replay.stderr).toContain('the replay has the root of its original');
  expect(server.ran).toEqual(['ran payments.refund', 'ran poll', 'ran roots', 'ran report']);
});

test('a cancelled call is cancelled at the server', async () => {
  const [server, out, stop] = [await serveSdk1(), temporaryFolder(), new AbortController()];
  const { client } = await connect(record(out, server.url));
  const options = { signal: stop.signal, onprogress: () => stop.abort('enough') };
  await expect(client.callTool({ name: 'hang', arguments: {} }, undefined, options)).rejects.toThrow(
    'enough',
  );
  await patiently(() => expect(server.ran).toContain('hang was cancelled'));
  await client.close();
  expect(await recordedOps(out)).toMatchObject([
    { outcome: { error: { error_kind: 'drop', message: 'cancelled by the client: enough' } } },
  ]);
});

test.each([
  ['2.x', '1.x with JSON replies', connect2, () => serveSdk1({ enableJsonResponse: true })],
  ['1.x', '2.x', connect, serveSdk2],
])('the %s client is recorded on the server %s, through a proxy', async (_, __, open, serve) => {
  const [server, proxy, out] = [await serve(), await startProxy(), temporaryFolder()];
  const { client, errors, stderr } = await open(
    record(out, proxy.urlOf(server.url), [], { HTTP_PROXY: proxy.url }),
  );
  expect(await textOf(client, 'echo', { a: 1 })).toBe('echoed');
  await client.close();
  expect(errors).toEqual([]);
  expect(await stderr).not.toContain('the server');
  expect(proxy.seen).toHaveLength(server.seen.length);
  expect(await recordedOps(out)).toMatchObject([{ outcome: { output: { structuredContent: { a: 1 } } } }]);
});

test('under 2026-07-28, the server accepts the headers of questions, tasks and mirrored arguments', async () => {
  const ran = [];
  const inputSchema = z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) });
  const server = await serveSdk2((sdk) => {
    sdk.registerTool('query', { inputSchema }, ({ region }) => (ran.push(region), { content: [] }));
    sdk.registerTool('hang', {}, ({ mcpReq: { signal } }) => {
      ran.push('hang');
      return new Promise(() => (signal.onabort = () => ran.push('cancelled')));
    });
  });
  const out = temporaryFolder();
  const { client, errors, tasks } = await connect2(
    record(out, server.url, ['--policy', askingPolicy()]),
    accept,
  );
  expect(await textOf(client, 'payments.refund')).toBe('refunded: Ada');
  // The client has listed no tools, so the first attempt lacks the header.
  for (const region of ['Zürich', 'eu']) await client.callTool({ name: 'query', arguments: { region } });
  const { task } = await tasks.callTool({ name: 'survey', arguments: {} });
  const onUpdate = ({ inputRequests }) => inputRequests && tasks.update(task.taskId, { name: accept() });
  expect((await tasks.waitFor(task.taskId, { onUpdate })).result.content[0].text).toBe('thanks, Ada');

  const stop = new AbortController();
  client.callTool({ name: 'hang', arguments: {} }, { signal: stop.signal }).catch(() => {});
  await patiently(() => expect(ran).toContain('hang'));
  stop.abort();
  await patiently(() => expect(ran).toEqual(['Zürich', 'eu', 'hang', 'cancelled']));
  await client.close();

  expect(errors).toEqual([]);
  expect(
    server.seen
      .filter(({ headers }) => headers['mcp-name'] === 'query')
      .map(({ headers }) => headers['mcp-param-region']),
  ).toEqual([undefined, '=?base64?WsO8cmljaA==?=', 'eu']);
  expect(['GET', 'DELETE', 'initialize', 'notifications/cancelled'].map(server.count)).toEqual([0, 0, 0, 0]);
  expect((await recordedOps(out)).map(({ outcome }) => outcome.kind)).toEqual([
    'ok',
    'ok',
    'ok',
    'ok',
    'err',
  ]);
});

test('no credential reaches the bundle or stderr, though the server repeats it', async () => {
  const session = 'session-0123456789';
  const server = await serveHttp(({ what, message, headers, url }, response) => {
    const reply = (status, members) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'mcp-session-id': session })
        .end(JSON.stringify({ jsonrpc: '2.0', id: message?.id, ...members }));
    const said = `${headers.authorization.slice(7)} ${headers['x-team']} ${url}`;
    if (what !== 'tools/call') return reply(200, { result: { serverInfo: { name: said } } });
    if (message.id === 1) return reply(200, { result: { said, version: headers['x-version'] } });
    reply(message.id === 2 ? 200 : 500, {
      error: { code: 1, message: message.id === 2 ? said : `${session} ${said}` },
    });
  });
  const out = temporaryFolder();
  const headers = ['Authorization=AUTH', ' X-Team = TEAM ', 'X-Version=VERSION'];
  const { status, stdout, stderr } = await holdfast(
    ['record', '--out', out, '--url', ` ${server.url}?api_key=key-in-the-query&v=2 `].concat(
      headers.flatMap((pair) => ['--header-from-env', pair]),
    ),
    {
      env: { AUTH: `Bearer ${TOKEN}\r\n`, TEAM: 'team-secret-1', VERSION: '2' },
      input: INITIALIZE + call(1) + call(2) + call(3),
    },
  );
  expect([status, stdout.includes(`${TOKEN} team-secret-1 /mcp?api_key=key-in-the-query&v=2`)]).toEqual([
    0,
    true,
  ]);
  const kept = stderr + readdirSync(out).map((name) => readFileSync(join(out, name), 'utf8'));
  for (const secret of [TOKEN, 'team-secret-1', 'key-in-the-query', 'api_key', session])
    expect(kept).not.toContain(secret);
  expect(stderr).toContain('HTTP 500 ("__secret__ __secret__ __secret__ /mcp?__secret__")');
  expect((await recordedOps(out)).find(({ outcome }) => outcome.kind === 'ok').outcome.output).toEqual({
    said: '__secret__ __secret__ /mcp?__secret__',
    version: '2',
  });
});

test.each([
  [
    'wants OAuth',
    (_, response) =>
      response.writeHead(401, { 'www-authenticate': 'Bearer resource_metadata="/meta"' }).end(),
    /OAuth login.*--header-from-env/,
  ],
  [
    'speaks HTTP+SSE',
    ({ verb }, response) =>
      verb === 'GET' ? new SSEServerTransport('/messages', response).start() : response.writeHead(404).end(),
    /old HTTP\+SSE transport.*give its Streamable HTTP URL/,
  ],
])('a server that %s ends the run, and both the client and the user learn why', async (_, handle, words) => {
  const { url } = await serveHttp(handle);
  expect(await holdfast(['record', '--out', 'run', '--url', url], { input: INITIALIZE })).toEqual({
    status: 3,
    stdout: expect.stringMatching(words),
    stderr: expect.stringMatching(words),
  });
});

const URL_FLAG = ['--url', 'http://127.0.0.1:1/mcp'];
const header = (pair) => [...URL_FLAG, '--header-from-env', pair];

test.each([
  [header(`Authorization=Bearer ${TOKEN}`), 'with no $ and no value'],
  [header(`X-Key=${TOKEN}`), 'with no $ and no value'],
  [header('Authorization=MCP_AUTH'), 'MCP_AUTH is not set'],
  [header('Authorization=HOLDFAST_TOKEN'), 'not for an MCP server'],
  [header('Authorization=HOLDFAST_APPROVER_TOKEN'), 'not for an MCP server'],
  [[...header('Authorization=Bearer'), TOKEN], 'with no $ and no value'],
  [[...URL_FLAG, '--url', `http://127.0.0.1:1/?key=${TOKEN}`], 'given twice'],
  [[...URL_FLAG, '--', 'node', TOKEN], 'both --url and a server command'],
  [['--header-from-env', 'A=AUTH', '--', 'node'], 'needs --url'],
  [[`http://127.0.0.1:1/?key=${TOKEN}`], 'give it with --url'],
])('%j is wrong use, and is not quoted', async (args, words) => {
  const cwd = temporaryFolder();
  const { status, stderr } = await holdfast(['record', '--out', 'run', ...args], { cwd, env: { AUTH: 'a' } });
  expect([status, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining(words), []]);
  expect(stderr).not.toContain(TOKEN);
});
