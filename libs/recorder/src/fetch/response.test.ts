import { createHash } from 'node:crypto';
import { getEventListeners } from 'node:events';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { expectSameRoot, recordFetch, serve, textOfFolder } from '../../../../test/support/fetch-scene.js';
import { latch, newOut } from '../../../../test/support/recorded-run.js';
import { MAX_BODY_BYTES } from './stored-body.js';

afterEach(() => void vi.restoreAllMocks());

const UNUSED = 'http://127.0.0.1:1/';
const textOf = ({ value }) => Buffer.from(value).toString();

/** Makes the global fetch give exactly these chunks, which a socket would not promise. */
const replyWith = (chunks) =>
  vi.spyOn(globalThis, 'fetch').mockImplementationOnce(async () => new Response(ReadableStream.from(chunks)));

const REPLIES = {
  json: (reply) => reply.writeHead(200, { 'content-type': 'application/json' }).end('\ufeff{"a":"é"}'),
  empty: (reply) => reply.end(),
  binary: (reply) => reply.end(Uint8Array.of(255, 0, 195)),
  gzip: (reply) => reply.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('a')),
  204: (reply) => reply.writeHead(204).end(),
  304: (reply) => reply.writeHead(304).end(),
  429: (reply) => reply.writeHead(429, 'Slow down', { 'retry-after': '1' }).end('later'),
  999: (reply) => reply.writeHead(999).end('no'),
  redirect: (reply) => reply.writeHead(307, { location: '/json' }).end(),
};

test.each([...Object.keys(REPLIES).map((path) => [path, 'GET']), ['json', 'HEAD']])(
  'the reply %s to a %s looks as it does unrecorded, also as a clone and on replay',
  async (path, method) => {
    const { url } = await serve((reply, request) => REPLIES[request.url.slice(1)](reply));
    const look = async (response) => {
      const { status, statusText, ok, url, redirected, type, headers, body, constructor } = response;
      const blob = await response.blob();
      const seen = [headers.get('retry-after'), blob.type, await blob.arrayBuffer(), response.bodyUsed];
      return { status, statusText, ok, url, redirected, type, constructor, isNull: body === null, seen };
    };
    const agent = async (fetch) => {
      const response = await fetch(`${url}/${path}#part`, { method });
      return Promise.all([response.clone(), response].map(look));
    };
    const live = await recordFetch(agent);
    expect(live.result).toEqual(await agent(fetch));
    expect(await expectSameRoot(live, agent)).toEqual(live.result);
  },
);

test('a reply is stored as one readable value, with the headers that matter, in one step', async () => {
  const headers = { 'content-type': 'text/plain', 'x-request-id': 'r1', 'retry-after-ms': '5' };
  const { url } = await serve((reply) => reply.writeHead(200, { ...headers, server: 'a' }).end('héllo'));
  const { calls, steps } = await recordFetch(async (fetch) => {
    for (let i = 0; i < 2; i++) await (await fetch(url)).text();
  });
  expect(calls[0].reply).toEqual({ status: 200, statusText: 'OK', headers, body: 'héllo' });
  expect(steps).toHaveLength(2);
});

test('a chunk reaches the agent before the next is sent, and is in the journal by then', async () => {
  const next = latch();
  const { url } = await serve((reply) =>
    reply.write('first', () => next.opened.then(() => reply.end('last'))),
  );
  const out = newOut();
  const { result } = await recordFetch(
    async (fetch) => {
      const reader = (await fetch(url)).body.getReader({ mode: 'byob' });
      const read = () => reader.read(new Uint8Array(9));
      const first = textOf(await read());
      expect(textOfFolder(out)).toContain('first');
      next.open();
      return [first, textOf(await read()), (await read()).done];
    },
    { out },
  );
  expect(result).toEqual(['first', 'last', true]);
});

test('however a body is cut, the agent gets those chunks, no file has the secret, and the root is the same', async () => {
  const secrets = ['sécret-4711'];
  const part = fc.constantFrom(
    ...['a', 'é', '😀', '\ufeff', 'sé', ...secrets, [255], [0xf0, 0x9f]].map((p) => Buffer.from(p)),
  );
  const agent = async (fetch) => {
    const chunks = [];
    for await (const chunk of (await fetch(UNUSED)).body) chunks.push(Buffer.from(chunk));
    return chunks;
  };
  await fc.assert(
    fc.asyncProperty(
      fc.array(part, { minLength: 1 }),
      fc.integer({ min: 1, max: 7 }),
      async (parts, size) => {
        const body = Buffer.concat(parts);
        const chunks = [];
        for (let at = 0; at < body.length; at += size) chunks.push(body.subarray(at, at + size));
        replyWith(chunks);
        const cut = await recordFetch(agent, { secrets });
        replyWith([body]);
        const whole = await recordFetch(agent, { secrets });
        vi.restoreAllMocks();
        expect(cut.result).toEqual(chunks);
        expect(cut.root).toBe(whole.root);
        const stored = Buffer.concat(
          parts.map((p) => (String(p) === secrets[0] ? Buffer.from('__secret__') : p)),
        );
        expect(Buffer.concat(await expectSameRoot(cut, agent, { secrets }))).toEqual(stored);
      },
    ),
    { seed: 1, numRuns: 15 },
  );
});

test('the journal has a split character as text, and no piece of a split secret', async () => {
  replyWith([...Buffer.from('é qxzjv.')].map((byte) => Uint8Array.of(byte)));
  const out = newOut();
  const journal = async (fetch) => (await (await fetch(UNUSED)).text(), textOfFolder(out));
  const { result } = await recordFetch(journal, { out, secrets: ['qxzjv'] });
  expect(result).toContain('"body":"é"');
  expect(result).not.toMatch(/"body":"[qxzjv]|holdfast:bytes/);
});

test('a hook that replaces each output whole changes nothing for the agent, and its replay fails clearly', async () => {
  replyWith([Buffer.from('private')]);
  const redact = (value, { part }) => (part === 'output' ? 'gone' : value);
  const agent = (fetch) => fetch(UNUSED).then((response) => response.text(), String);
  const live = await recordFetch(agent, { redact });
  expect(live.result).toBe('private');
  expect(live.stored).not.toContain('private');
  expect((await recordFetch(agent, { redact, replay: live.folder })).result).toContain('not an HTTP reply');
});

test('a redaction hook sees each part, and the whole, as `body`', async () => {
  replyWith([Buffer.from('private'), Buffer.from(' too')]);
  const out = newOut();
  const redact = (value) => (value.body ? { ...value, body: 'gone' } : value);
  const agent = async (fetch) => [await (await fetch(UNUSED)).text(), textOfFolder(out)];
  const { result, stored } = await recordFetch(agent, { out, redact });
  expect(result[0]).toBe('private too');
  expect(result[1] + stored).not.toContain('private');
});

const reason = new Error('enough');
test.each([
  ['cancels', (reader) => reader.cancel(), 'done'],
  ['aborts', (_, controller) => controller.abort(reason), reason],
])('an agent that %s during the body closes the connection, and replays', async (_, stop, end) => {
  const { url, requests } = await serve((reply) => reply.write('first'));
  const agent = async (fetch) => {
    const controller = new AbortController();
    const reader = (await fetch(url, { signal: controller.signal })).body.getReader();
    const first = textOf(await reader.read());
    await stop(reader, controller);
    return [
      first,
      await reader
        .read()
        .then(({ done }) => done && 'done')
        .catch((error) => error),
    ];
  };
  const live = await recordFetch(agent);
  expect(live.result[1]).toBe(end);
  await requests[0].closed;
  expect(live.stored).toContain('first');
  expect(live.calls[0].reply?.cancelled).toBe(end === 'done' ? true : undefined);
  expect(await expectSameRoot(live, agent)).toEqual(['first', end]);
});

test('an abort before the reply throws its reason, and one signal can serve many requests', async () => {
  const controller = new AbortController();
  const { url } = await serve(() => controller.abort(reason));
  const { result, calls } = await recordFetch(async (fetch) => {
    replyWith([Buffer.from('a')]);
    await (await fetch(url, { signal: controller.signal })).text();
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
    return fetch(url, { signal: controller.signal }).catch((error) => error);
  });
  expect(result).toBe(reason);
  expect(calls[1].error.message).toContain('enough');
});

test('a connection that breaks gives what had come and then the error, also on replay', async () => {
  let socket;
  const { url } = await serve((reply) => ((socket = reply.socket), reply.write('first')));
  const agent = async (fetch) => {
    const reader = (await fetch(url)).body.getReader();
    const first = textOf(await reader.read());
    socket.destroy();
    return [first, await reader.read().catch((error) => `${error}, ${error.cause.code}`)];
  };
  const live = await recordFetch(agent);
  expect(live.result).toEqual(await agent(fetch));
  expect(await expectSameRoot(live, agent)).toEqual(live.result);
});

test('a tool that is called while a reply is still open replays to the same root', async () => {
  const next = latch();
  const { url } = await serve((reply) => reply.write('call', () => next.opened.then(() => reply.end('.'))));
  const agent = async (fetch, run) => {
    const reader = (await fetch(url)).body.getReader();
    await reader.read();
    await run.tool('pay', async () => 1)();
    next.open();
    while (!(await reader.read()).done);
  };
  await expectSameRoot(await recordFetch(agent), agent);
});

test('replies that are read side by side interleave on replay as they did live', async () => {
  const replies = [];
  const { url } = await serve((reply) => (replies.push(reply), reply.flushHeaders()));
  const agent = async (fetch, run) => {
    const bodies = [(await fetch(`${url}/0`)).body, (await fetch(`${url}/1`)).body];
    let merged = '';
    const sendNext = () => {
      if (merged.length < 6) replies[merged.length % 2]?.write(`${merged.length}`);
      else for (const reply of replies.splice(0)) reply.end();
    };
    sendNext();
    await Promise.all(
      bodies.map(async (body) => {
        for await (const value of body) sendNext((merged += textOf({ value })));
      }),
    );
    run.note({ thought: merged });
    return merged;
  };
  const live = await recordFetch(agent);
  expect(live.result).toBe('012345');
  await expectSameRoot(live, agent);
});

test('a body that nobody reads is recorded, and can still be read after the seal', async () => {
  const { url } = await serve((reply) => reply.end('a'.repeat(300_000)));
  const agent = (fetch) => fetch(url);
  const live = await recordFetch(agent);
  expect(live.calls[0].reply.body).toHaveLength(300_000);
  expect(await live.result.text()).toHaveLength(300_000);
  await expectSameRoot(live, agent);
});

test('the seal closes an endless body that nobody reads, and records what had come', async () => {
  const { url, requests } = await serve((reply) => reply.write('first'));
  const agent = (fetch) => fetch(url);
  const live = await recordFetch(agent);
  await requests[0].closed;
  expect(live.calls[0].reply).toMatchObject({ body: 'first', cancelled: true });
  await expect(live.result.text()).rejects.toMatchObject({ code: 'run_sealed' });
  await expectSameRoot(live, agent);
});

test('a reply that is still being read when the grace ends is recorded as timed out, and goes on arriving', async () => {
  const next = latch();
  const { url } = await serve((reply) =>
    reply.write('first', () => next.opened.then(() => reply.end(', last'))),
  );
  const { result, calls } = await recordFetch(async (fetch, run) => {
    const text = (await fetch(url)).text();
    await run.seal({ graceMs: 0 });
    next.open();
    return text;
  });
  expect(result).toBe('first, last');
  expect(calls[0].error.error_kind).toBe('timeout');
});

test('a huge body is read only so far ahead of the agent, and is recorded by its size and hash', async () => {
  const chunk = Buffer.alloc(2 ** 20, 'abc');
  const count = (3 * MAX_BODY_BYTES) / chunk.length;
  const hash = createHash('sha256');
  let sent = 0;
  replyWith(
    (function* () {
      for (; sent < count; sent++) yield (hash.update(chunk), chunk);
    })(),
  );
  let furthestAhead = 0;
  const agent = async (fetch) => {
    let bytes = 0;
    for await (const { length } of (await fetch(UNUSED)).body) {
      bytes += length;
      await new Promise(setImmediate);
      furthestAhead = Math.max(furthestAhead, sent * chunk.length - bytes);
    }
    return bytes;
  };
  const live = await recordFetch(agent);
  expect(live.result).toBe(3 * MAX_BODY_BYTES);
  expect(furthestAhead).toBeLessThan(MAX_BODY_BYTES + 4 * chunk.length);
  expect(live.calls[0].reply.omitted).toEqual({ bytes: live.result, sha256: hash.digest('hex') });
  expect(live.stored.length).toBeLessThan(10_000);
  vi.restoreAllMocks();
  expect(await expectSameRoot(live, (fetch) => agent(fetch).catch(String))).toContain('too large');
});
