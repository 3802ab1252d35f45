import { once } from 'node:events';
import { Writable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Capturer, startRun } from '#recorder';
import { serveHttp } from '../../../../test/support/mcp-http.js';
import { call, MODERN, result, rpc } from '../../../../test/support/mcp-scene.js';
import { recordedOps } from '../../../../test/support/recorded-ops.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { MAX_LINE_BYTES } from '../lines.js';
import { McpProxy } from '../proxy.js';
import { deferred } from '../waiting.js';
import { remoteAddress } from './address.js';
import { RemoteServer } from './remote-server.js';

const INITIALIZE = rpc('"id":0,"method":"initialize","params":{}');
const INITIALIZED = rpc('"method":"notifications/initialized"');
const NOTE = rpc('"method":"note"');
const json = (response, body, status = 200, headers = {}) =>
  response.writeHead(status, { 'content-type': 'Application/JSON; charset=utf-8', ...headers }).end(body);
const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
const cutAfter = (response, text) => stream(response).write(text, () => response.destroy());
const event = (line) => `data: ${line}\n`;
const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });

/** The proxy in this process, on a remote server. `got` holds the client's lines. */
async function proxyTo(url, retryMs = 30_000) {
  const [out, got, warnings] = [temporaryFolder(), [], []];
  const run = await startRun({ out, log: false });
  const options = { capturer: new Capturer(), warn: (message) => warnings.push(message) };
  const server = new RemoteServer(remoteAddress(url, [['X-Key', 'the-secret-key']]), { ...options, retryMs });
  const client = new Writable({ write: (line, _, done) => (got.push(String(line)), done()) });
  const proxy = new McpProxy({
    ...options,
    client,
    server: server.input,
    run: async () => run,
    isReplay: false,
  });
  const passed = server.passTo(proxy);
  const seal = () => proxy.close('it is over').then(() => run.seal({ graceMs: 0 }));
  onTestFinished(() => Promise.all([seal(), server.stop(Promise.resolve()), passed]));
  const send = (line) => proxy.fromClient(Buffer.from(line));
  const ask = async (line) => (
    await send(line),
    await proxy.idle(),
    await until(() => expect(got).not.toEqual([])),
    got.at(-1)
  );
  const outcomes = async () => (await seal(), await recordedOps(out)).map(({ outcome }) => outcome);
  return { server, got, warnings, send, ask, outcomes };
}

/** A session with a server that answers the handshake, and leaves to `handlers` what they name. */
async function session(handlers, retryMs) {
  let sessions = 0;
  const all = {
    initialize: (response, { message }) =>
      json(response, result(JSON.stringify(message.id), '"protocolVersion":"2025-11-25"'), 200, {
        'mcp-session-id': `session-${++sessions}`,
      }),
    GET: (response) => response.writeHead(405).end(),
    ...handlers,
  };
  const http = await serveHttp((seen, response) => {
    const handler = all['last-event-id' in seen.headers ? 'resume' : seen.what];
    return handler ? handler(response, seen) : response.writeHead(202).end();
  });
  const proxy = await proxyTo(http.url, retryMs);
  await proxy.ask(INITIALIZE);
  proxy.got.length = 0;
  await proxy.send(INITIALIZED);
  return { ...proxy, http };
}

const EXACT = '"n":1.0,"big":123456789012345678901,"s":"é\\u00e9"';
const PRETTY = ['{', '"jsonrpc":"2.0","id":1,', `"result":{${EXACT}}`, '}'];

test.each([
  ['JSON on several lines', (response) => json(response, `\uFEFF${PRETTY.join('\n')}\r\n`)],
  ...['\n', '\r\n', '\r'].map((end) => [
    `a stream that stays open, byte by byte, with ${JSON.stringify(end)}`,
    async (response) => {
      const lines = [
        ': hello',
        'id: 1',
        'data:',
        '',
        'event: other',
        'data: x',
        '',
        ...PRETTY.map((line) => `data:${line}`),
        '',
        '',
      ];
      stream(response);
      for (const byte of Buffer.from(lines.join(end)))
        await new Promise((done) => response.write(Buffer.of(byte), done));
    },
  ]),
])('%s reaches the client on one line, spelled as it was', async (_, reply) => {
  const { ask, http, warnings } = await session({ 'tools/call': reply });
  const line = call(1, `"name":"echo","arguments":{${EXACT}}`);
  expect(await ask(line)).toBe(`${PRETTY.join('\t')}\n`);
  expect([http.seen.at(-1).body, warnings]).toEqual([line.trim(), []]);
});

test.each([
  ['a cut before the reply', (response) => response.destroy(), 'the connection was cut'],
  ['a cut in JSON', (response) => response.writeHead(200).write('{', () => response.destroy()), 'was cut'],
  ['a cut in a stream with no ids', (response) => cutAfter(response, event(NOTE)), 'was cut'],
  ['half an event', (response) => stream(response).end(`data: ${result(1)}`), 'without an answer'],
  ['a stream that cannot be resumed', (response) => cutAfter(response, 'id: gone\ndata:\n\n'), 'HTTP 404'],
  [
    'a stream that is resumed in vain',
    (response) => cutAfter(response, 'id: empty\ndata:\n\n'),
    'nothing more',
  ],
  [
    'an unreadable answer in a stream that could be resumed',
    (response) => stream(response).end(`id: open\n${event(result(1, '"n":NaN'))}`),
    'not JSON',
  ],
  ['202', (response) => response.writeHead(202).end(), 'but not the request'],
  [
    'a login page',
    (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>'),
    'not MCP',
  ],
  ['broken JSON', (response) => json(response, result(1, '"a":"b\nc"')), 'but not the request'],
  ["another's answer", (response) => json(response, result(2)), 'but not the request'],
  ['two results', (response) => json(response, rpc('"id":1,"result":1,"result":2')), 'twice'],
  ['503', (response) => response.writeHead(503, { 'retry-after': '0' }).end('busy'), 'HTTP 503 ("busy")'],
  ['a result with status 400', (response) => json(response, result(1), 400), 'HTTP 400'],
  [
    "a gateway's error",
    (response) => json(response, rpc('"id":1,"error":{"message":"no"}'), 502),
    '502 ("no")',
  ],
  ['too much JSON', (response) => json(response, Buffer.alloc(MAX_LINE_BYTES + 1, 'a')), '64 MiB'],
  [
    'an endless event',
    (response) => stream(response).write(`id: 1\ndata:\n\ndata: ${'a'.repeat(MAX_LINE_BYTES)}`),
    '64 MiB',
  ],
])('after %s, the call is not sent again, and is a drop that may have run', async (_, reply, words) => {
  const { ask, http, outcomes } = await session(
    {
      'tools/call': reply,
      resume(response, { headers: { 'last-event-id': id } }) {
        if (id === 'open') stream(response).flushHeaders();
        else (id === 'gone' ? response.writeHead(404) : stream(response)).end();
      },
    },
    300,
  );
  const { id, error } = JSON.parse(await ask(call(1)));
  expect([id, error.message, http.count('tools/call')]).toEqual([1, expect.stringContaining(words), 1]);
  expect(await outcomes()).toMatchObject([
    { error: { error_kind: 'drop', message: expect.stringMatching(/the tool may have run$/) } },
  ]);
});

test('a call that is misdirected is tried once more, and is not taken', async () => {
  const { ask, http } = await session({ 'tools/call': (response) => response.writeHead(421).end() });
  expect(await ask(call(1))).toContain('HTTP 421; the call was not taken');
  expect(http.count('tools/call')).toBe(2);
});

test('a stream is resumed from its last whole event, past a failing gateway, and a repeated answer is withheld', async () => {
  const replies = [
    (response) => response.writeHead(502).end(),
    (response) => cutAfter(response, `id: b\n${event(NOTE)}id: c\ndata: {`),
    (response) => stream(response).end(event(result(1)) + event(result(1, '"again":1')) + event(NOTE)),
  ];
  const { send, got, http } = await session({
    'tools/call': (response) => stream(response).end('retry: 5\nid: a\ndata:\n\n'),
    resume: (response) => replies.shift()(response),
  });
  await send(call(1));
  await until(() => expect(got).toEqual([NOTE, result(1), NOTE]));
  expect(
    http.seen.slice(-3).map(({ headers }) => [headers['last-event-id'], headers['mcp-session-id']]),
  ).toEqual(['a', 'a', 'b'].map((id) => [id, 'session-1']));
});

test("the server's own stream is opened again, and anew if its place is forgotten", async () => {
  const { got, http } = await session({
    GET: (response) =>
      http.count('GET') === 1
        ? cutAfter(response, `id: a\n${event(NOTE)}`)
        : stream(response).write(event(NOTE)),
    resume: (response) => response.writeHead(400).end(),
  });
  await until(() => expect([got, http.count('GET')]).toEqual([[NOTE, NOTE], 3]));
});

test("a task's result that is lost on the way is not the tool's, and can be fetched again", async () => {
  const replies = [(response) => response.writeHead(403).end(), (response) => json(response, result(3))];
  const { ask, outcomes } = await session({
    'tools/call': (response) => json(response, result(1, '"task":{"taskId":"t","status":"working"}')),
    'tasks/result': (response) => replies.shift()(response),
  });
  await ask(call(1, '"name":"echo","task":{}'));
  for (const id of [2, 3]) await ask(rpc(`"id":${id},"method":"tasks/result","params":{"taskId":"t"}`));
  expect(await outcomes()).toEqual([{ kind: 'ok', output: { content: [] } }]);
});

test('a list is asked for again after a 502, and a call waits for a server that is restarting', async () => {
  const { ask, send, got, http } = await session({
    'tools/list': (response) =>
      json(response, result(1), http.count('tools/list') === 1 ? 502 : 200, { connection: 'close' }),
  });
  expect(await ask(rpc('"id":1,"method":"tools/list"'))).toBe(result(1));
  http.close();
  await new Promise((resolve) => setTimeout(resolve, 100));
  await send(call(2));
  await new Promise((resolve) => setTimeout(resolve, 100));
  await serveHttp((_, response) => json(response, result(2)), new URL(http.url).port);
  await until(() => expect(got.at(-1)).toBe(result(2)));
});

test('calls that find their session ended share one new one, and are sent at most once more', async () => {
  const { send, ask, got, http } = await session({
    'tools/call': (response, { headers, message: { id } }) =>
      headers['mcp-session-id'] === 'session-1' || id === 3
        ? response.writeHead(404).end()
        : json(response, result(id)),
  });
  for (const id of [1, 2]) await send(call(id));
  await until(() => expect(new Set(got)).toEqual(new Set([result(1), result(2)])));
  expect(http.count('initialize')).toBe(2);
  expect(await ask(call(3))).toContain('its session has ended; the call was not taken');
  expect(http.seen.filter(({ message }) => message?.id === 3)).toHaveLength(2);
});

test.each(['1', '"1"'])(
  "a dropped call's late result is not taken for that of a later call with the id %s",
  async (id) => {
    // As the official servers do, it sends an answer to the latest request with that id.
    const { ask, http, outcomes } = await session({
      'tools/call': (response) =>
        http.count('tools/call') === 1
          ? response.writeHead(504).end()
          : json(response, result(1, '"of":"slow"')),
    });
    await ask(call(1, '"name":"slow"'));
    expect(await ask(call(id))).toMatch(/may still answer an earlier request.*the call was not taken/);
    expect(http.count('tools/call')).toBe(1);
    expect((await outcomes()).map(({ error }) => error.error_kind)).toEqual(['drop', 'drop']);
  },
);

test("the response to an ended session's question does not reach the new session", async () => {
  const question = (id) => rpc(`"id":${id},"method":"elicitation/create"`);
  const { send, got, http } = await session({
    'tools/call'(response, { headers, message: { id } }) {
      if (id === 1) stream(response).write(event(question(7)) + event(question(8)));
      else if (headers['mcp-session-id'] === 'session-1') response.writeHead(404).end();
      else stream(response).write(event(question(9)));
    },
  });
  await send(call(1));
  await until(() => expect(got).toHaveLength(2));
  await send(result(8));
  await until(() => expect(http.count('POST')).toBe(1));
  await send(call(2));
  await until(() => expect(got.at(-1)).toBe(question(9)));
  for (const id of [7, 9]) await send(result(id));
  await until(() => expect(http.seen.at(-1).message.id).toBe(9));
  const responses = http.seen.filter(({ what }) => what === 'POST');
  expect(responses.map(({ message, headers }) => [message.id, headers['mcp-session-id']])).toEqual([
    [8, 'session-1'],
    [9, 'session-2'],
  ]);
  expect(got.slice(2, -1).map((line) => JSON.parse(line))).toMatchObject([
    { method: 'notifications/cancelled', params: { requestId: 7 } },
  ]);
});

test('when an error answers one request of a batch, the others fail too', async () => {
  const error = rpc('"id":1,"error":{"code":-32600,"message":"no batches"}');
  const { send, got } = await session({ POST: (response) => json(response, error, 400) });
  await send(`[${[1, 2].map((id) => rpc(`"id":${id},"method":"ping"`).trim()).join()}]\n`);
  await until(() => expect(got).toEqual([error, expect.stringMatching(/"id":2.*HTTP 400/)]));
});

test.each([
  ['4,096 messages', 4096, 0],
  ['64 MiB', 1, MAX_LINE_BYTES / 2],
])('past %s in the backlog, the client is not read until one is through', async (_, fit, size) => {
  const padding = 'a'.repeat(size);
  const held = [];
  const http = await serveHttp(({ message }, response) => held.push([response, message.id]));
  const server = new RemoteServer(remoteAddress(http.url, []), { capturer: new Capturer(), warn() {} });
  void server.passTo({ fromServer: async () => {} });
  onTestFinished(() => server.stop(Promise.resolve()));
  let taken = 0;
  for (let id = 0; id < fit + 2; id++)
    server.input.write(call(id, `"name":"echo","arguments":{"a":"${padding}"}`), () => taken++);
  await until(() => expect(held).toHaveLength(Math.min(fit + 1, 256)));
  expect(taken).toBe(fit);
  json(held[0][0], result(held[0][1]));
  await until(() => expect(taken).toBe(fit + 1));
});

test("nothing overtakes the handshake but the response to a request of the server's", async () => {
  const [order, ponged] = [[], deferred()];
  const http = await serveHttp(async ({ what, message }, response) => {
    order.push(what);
    if (what === 'initialize') {
      stream(response).write(event(rpc('"id":"p","method":"ping"')));
      await ponged.promise;
      return response.end(event(result(0)));
    }
    if (message?.id === 'p') ponged.resolve();
    setTimeout(
      () => (order.push('replied'), response.writeHead(what === 'GET' ? 405 : 202).end()),
      what === 'POST' ? 0 : 20,
    );
  });
  const { send, got } = await proxyTo(http.url);
  for (const line of [INITIALIZE, INITIALIZED, NOTE, call(1)]) await send(line);
  await until(() => expect(got).toHaveLength(1));
  await send(result('"p"'));
  await until(() => expect(got).toHaveLength(3));
  expect(order.filter((what) => what !== 'replied')).toEqual([
    'initialize',
    'POST',
    'notifications/initialized',
    'GET',
    'note',
    'tools/call',
  ]);
  expect(order.slice(-4)).toEqual(['note', 'replied', 'tools/call', 'replied']);
});

test('past 256 open requests a call waits, and is never sent if it is cancelled meanwhile', async () => {
  const held = [];
  const { send, http } = await session({
    'tools/call': (response, { message }) => held.push([response, message.id]),
  });
  for (let id = 1; id <= 258; id++) await send(call(id));
  await send(rpc('"method":"notifications/cancelled","params":{"requestId":257}'));
  await until(() => expect([held.length, http.count('notifications/cancelled')]).toEqual([256, 1]));
  json(held[0][0], result(held[0][1]));
  await until(() => expect(held.slice(256).map(([, id]) => id)).toEqual([258]));
});

test('a client that does not read holds the stream back', async () => {
  const chunk = event(rpc(`"method":"note","params":{"a":"${'a'.repeat(2 ** 16)}"}`));
  const stalled = deferred();
  const http = await serveHttp(async (_, response) => {
    stream(response);
    for (let sent = 0; sent < 2000; sent++)
      if (!response.write(chunk))
        await once(response, 'drain', { signal: AbortSignal.timeout(300) }).catch(() =>
          stalled.resolve(sent),
        );
    stalled.resolve(Infinity);
  });
  const server = new RemoteServer(remoteAddress(http.url, []), { capturer: new Capturer(), warn() {} });
  void server.passTo({ fromServer: () => new Promise(() => {}) });
  onTestFinished(() => server.stop(Promise.resolve()));
  server.input.write(call(1));
  expect(await stalled.promise).toBeLessThan(1000);
});

test.each([302, 307])('a redirect by %i to another origin is not followed', async (status) => {
  const other = await serveHttp((_, response) => response.end());
  const { url } = await serveHttp((_, response) =>
    response.writeHead(status, { location: `${other.url}?key=1` }).end(),
  );
  const { server, send } = await proxyTo(url);
  await send(INITIALIZE);
  expect(await server.exited).toContain(`a redirect to "${other.url}"; if you trust that`);
  expect(other.seen).toEqual([]);
});

test('a server that was never reached fails, and the record says that it has not got the call', async () => {
  const http = await serveHttp(() => {});
  http.close();
  const { server, ask, outcomes } = await proxyTo(http.url, 100);
  await ask(call(1, `"name":"echo",${MODERN}`));
  expect(await server.exited).toMatch(/cannot be reached at .*: the connection was refused$/);
  expect(await outcomes()).toMatchObject([{ error: { message: expect.stringContaining('was not taken') } }]);
});

test("under 2026-07-28, the client gets the server's own error, and a stream is not resumed", async () => {
  const error = rpc('"id":1,"error":{"code":-32022,"message":"no","data":{"supported":["2027"]}}');
  const http = await serveHttp(({ message }, response) =>
    message.id === 1 ? json(response, error, 400) : stream(response).end('id: 1\ndata:\n\n'),
  );
  const { ask } = await proxyTo(http.url);
  expect(await ask(rpc(`"id":1,"method":"server/discover","params":{${MODERN}}`))).toBe(error);
  expect(await ask(call(2, `"name":"echo",${MODERN}`))).toContain('the tool may have run');
  expect(http.count('GET')).toBe(0);
});
