// MCP servers on loopback, until the test ends. `seen` lists their requests, and `ran` what their tools said.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { createServer as createServer2 } from './mcp-server-2.js';
import { createServer as createServer1 } from './mcp-server.js';

/** `handle` gets what is added to `seen`, the response and the request. `tls` holds a key and a certificate for localhost. */
export async function serveHttp(handle, port = 0, tls) {
  const seen = [];
  const take = async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { method: verb, headers, url } = request;
    const message = body === '' ? undefined : JSON.parse(body);
    const entry = { verb, headers, url, body, message, what: message?.method ?? verb };
    seen.push(entry);
    await handle(entry, response, request);
  };
  const server = tls ? createTlsServer(tls) : createServer();
  server.on('request', (request, response) => void take(request, response));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const count = (what) => seen.filter((entry) => entry.what === what).length;
  const host = tls ? 'https://localhost' : 'http://127.0.0.1';
  return { url: `${host}:${server.address().port}/mcp`, seen, count, close };
}

/** The official SDK in version 1, with sessions and streams that can be resumed. */
export async function serveSdk1(options = {}) {
  const [sessions, ran] = [new Map(), []];
  const http = await serveHttp(async ({ headers, message }, response, request) => {
    const id = headers['mcp-session-id'];
    if (id !== undefined && !sessions.has(id)) return void response.writeHead(404).end();
    let transport = sessions.get(id);
    if (transport === undefined) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        onsessionclosed: (id) => void sessions.delete(id),
        eventStore: eventStore(),
        retryInterval: 20,
        ...options,
      });
      await createServer1((line) => ran.push(line)).connect(transport);
    }
    await transport.handleRequest(request, response, message);
  });
  return { ...http, sessions, ran };
}

/** The official SDK in version 2, which has no sessions. `extend` may add tools. */
export async function serveSdk2(extend = () => {}) {
  const ran = [];
  const handler = createMcpHandler(() => {
    const server = createServer2((line) => ran.push(line));
    extend(server);
    return server;
  });
  const http = await serveHttp(async ({ verb, headers, body }, response) => {
    const left = new AbortController();
    response.on('close', () => left.abort());
    const init = { method: verb, headers, body: body || undefined, signal: left.signal };
    const reply = await handler.fetch(new Request(http.url, init));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
    await pipeline(Readable.from(reply.body ?? []), response).catch(() => {});
  });
  return { ...http, ran };
}

function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(id, { send }) {
      const { stream } = events[id - 1];
      for (let i = Number(id); i < events.length; i++)
        if (events[i].stream === stream) await send(String(i + 1), events[i].message);
      return stream;
    },
  };
}
