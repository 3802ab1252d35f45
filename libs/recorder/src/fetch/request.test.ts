import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { expectSameRoot, recordFetch, serve } from '../../../../test/support/fetch-scene.js';
import { latch, policyFile } from '../../../../test/support/recorded-run.js';
import { RefusedError } from '../errors.js';
import { MAX_BODY_BYTES } from './stored-body.js';

const BINARY = Uint8Array.of(0, 255, 128);
const post = (body, more) => ({ method: 'post', body, duplex: 'half', ...more });
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

function formOf(...entries) {
  const form = new FormData();
  for (const entry of entries) form.append(...entry);
  return form;
}
const upload = () => formOf(['model', 'é'], ['file', new Blob([BINARY], { type: 'audio/wav' }), 'a.wav']);
const UPLOAD = {
  form: [
    { name: 'model', body: 'é' },
    { name: 'file', filename: 'a.wav', type: 'audio/wav', body: BINARY },
  ],
};

const policyWith = (rule) =>
  policyFile('schema_version = 2\ndefault = "allow"', { tool_pattern: 'http.127.0.0.1', ...rule });

test.each([
  ['a URL', (url) => [new URL(url)], { method: 'GET' }],
  ['a string', (url) => [url, post('{"a":"é"}', { headers: { 'x-a': 'b' } })], { body: '{"a":"é"}' }],
  ['a lone surrogate', (url) => [url, post('\ud83d')], { body: '\ufffd' }],
  ['text as bytes', (url) => [url, post(Buffer.from('..\ufeffé').subarray(2))], { body: '\ufeffé' }],
  ['an ArrayBuffer', (url) => [url, post(BINARY.slice().buffer)], { body: BINARY }],
  ['URLSearchParams', (url) => [url, post(new URLSearchParams({ a: 'b c' }))], { body: 'a=b+c' }],
  ['a Blob', (url) => [url, post(new Blob(['a'], { type: 'text/csv' }))], { body: 'a' }],
  ['a form of text', (url) => [url, post(formOf(['a', 'b']))], { form: [{ name: 'a', body: 'b' }] }],
  ['a form with a file', (url) => [url, post(upload())], UPLOAD],
  ['a web stream', (url) => [url, post(new Blob(['a', 'b']).stream())], { body: 'ab' }],
  ['a Node stream', (url) => [url, post(Readable.from([Buffer.from('a'), 'b']))], { body: 'ab' }],
  ['a Request', (url) => [new Request(url, post('a', { headers: { 'x-a': 'b' } }))], { body: 'a' }],
  ['a Request with a form', (url) => [new Request(url, post(upload()))], UPLOAD],
  ['a Request and init', (url) => [new Request(url, post('a')), { body: 'b' }], { body: 'b' }],
  [
    'a Request as init',
    (url) => [url, new Request(url, post('a', { headers: [['x-a', 'b']] }))],
    { body: 'a' },
  ],
])('%s is sent as fetch sends it, recorded, and replayed', async (_, argumentsFor, recorded) => {
  const { url, requests } = await serve();
  const agent = async (fetch) => (await fetch(...argumentsFor(`${url}/a?b=c`))).text();
  await agent(fetch);
  const live = await recordFetch(agent);
  const [plain, ours] = requests.map(({ method, url, headers, body }) =>
    JSON.stringify([method, url, headers, body.toString('latin1')]).replaceAll(/formdata-undici-\d+/g, ''),
  );
  expect(ours).toBe(plain);
  expect(live.calls).toHaveLength(1);
  expect(live.calls[0].tool).toBe('http.127.0.0.1');
  expect(live.calls[0].request).toEqual({ method: 'POST', url: `${url}/a?b=c`, ...recorded });
  expect(await expectSameRoot(live, agent)).toBe('ok');
});

test('the global fetch is looked up at each call, gets all of init, and its very error is thrown', async () => {
  const error = new TypeError('fetch failed');
  const init = { dispatcher: {}, redirect: 'manual', next: { revalidate: 1 } };
  const { result, calls } = await recordFetch((fetch) => {
    vi.spyOn(globalThis, 'fetch').mockRejectedValueOnce(error);
    return fetch('http://LOCALHOST.:1/', init).catch((thrown) => thrown);
  });
  expect(result).toBe(error);
  expect(fetch).toHaveBeenCalledExactlyOnceWith('http://LOCALHOST.:1/', init);
  expect(calls[0].tool).toBe('http.localhost');
  vi.restoreAllMocks();
});

const failing = () => new ReadableStream({ pull: (controller) => controller.error(new Error('no disk')) });
const locked = () => new Blob(['a']).stream();
test.each([
  ['no URL', () => [undefined]],
  ['a relative URL', () => ['/a']],
  ['a GET with a body', (url) => [url, { body: 'a' }]],
  ['a signal that is none', (url) => [url, { signal: {} }]],
  ['a stream without duplex', (url) => [url, { method: 'POST', body: new Blob(['a']).stream() }]],
  ['a stream that fails', (url) => [url, post(failing())]],
  ['a locked stream', (url, body = locked()) => (body.getReader(), [url, post(body)])],
  ['a used Request', (url, used = new Request(url, post('a'))) => (void used.text(), [used])],
  ['an aborted signal', (url) => [url, { signal: AbortSignal.abort() }]],
])('%s fails as it does unrecorded, and on replay', async (_, argumentsFor) => {
  const { url, requests } = await serve();
  const agent = (fetch) => fetch(...argumentsFor(url)).catch((error) => `${error}, ${error.cause}`);
  const live = await recordFetch(agent);
  expect(live.result).toBe(await agent(fetch));
  expect(await expectSameRoot(live, agent)).toBe(live.result);
  expect(requests).toEqual([]);
});

test('calls are numbered in the order of the requests', async () => {
  const { url } = await serve();
  const bodies = [undefined, 'a', formOf(['a', 'b']), BINARY, new URLSearchParams('a=b'), null];
  const { calls } = await recordFetch((fetch) =>
    Promise.all(bodies.map((body, i) => fetch(`${url}/${i}`, post(body)))),
  );
  expect(calls.map(({ request }) => request.url)).toEqual(bodies.map((_, i) => `${url}/${i}`));
});

test.each([
  ['itself', (own) => own],
  ['a function that calls it', (own) => (input, init) => own(input, init)],
])('the global fetch may be replaced by %s', async (_, wrap) => {
  const { url } = await serve();
  const { result, calls } = await recordFetch(async (own) => {
    vi.stubGlobal('fetch', wrap(own));
    return (await fetch(url).finally(vi.unstubAllGlobals)).text();
  });
  expect([result, calls.length]).toEqual(['ok', 1]);
});

test('a data: URL reaches no server, and is no call', async () => {
  const { result, calls } = await recordFetch(async (fetch) => (await fetch('data:,a')).text());
  expect({ result, calls }).toEqual({ result: 'a', calls: [] });
});

test('a policy can test the body, and a refused request is not sent', async () => {
  const { url, requests } = await serve();
  const policy = policyWith({ when: "args.body.contains('card')", verdict: 'block' });
  const agent = async (fetch) => {
    await (await fetch(url, post('hello'))).text();
    return fetch(url, post(new Blob(['my card']))).catch((error) => error);
  };
  const live = await recordFetch(agent, { policy });
  expect(live.result).toBeInstanceOf(RefusedError);
  expect(requests.map(({ body }) => String(body))).toEqual(['hello']);
  expect(await expectSameRoot(live, agent)).toBeInstanceOf(RefusedError);
});

test('what is sent after an approval is what was asked for, though the caller has changed it since', async () => {
  const { url, requests } = await serve();
  const approve = async () => ({ approved: true, by: 'a test' });
  await recordFetch(
    (fetch) => {
      const [target, init] = [new URL(`${url}/a`), post(Buffer.from('a'), { headers: { 'x-a': 'a' } })];
      const response = fetch(target, init);
      target.pathname = init.headers['x-a'] = 'b';
      init.method = 'PUT';
      init.body.write('b');
      return response;
    },
    { policy: policyWith({ verdict: 'ask' }), approve },
  );
  expect(requests).toMatchObject([
    { method: 'POST', url: '/a', headers: { 'x-a': 'a' }, body: Buffer.from('a') },
  ]);
});

test.each([
  ['its approval', undefined],
  ['its body', new ReadableStream()],
])('a request that is aborted while it waits for %s fails at once, and is not sent', async (_, body) => {
  const { url, requests } = await serve();
  const decision = latch();
  const reason = new Error('enough');
  const { result } = await recordFetch(
    async (fetch) => {
      const controller = new AbortController();
      const response = fetch(url, post(body, { signal: controller.signal }));
      controller.abort(reason);
      const error = await response.catch((thrown) => thrown);
      decision.open({ approved: true, by: 'a test' });
      return error;
    },
    { policy: policyWith({ verdict: 'ask' }), approve: () => decision.opened },
  );
  expect(result).toBe(reason);
  expect(requests).toEqual([]);
});

test('a body over the limit is sent whole, and recorded by its size and hash', async () => {
  const { url, requests } = await serve();
  const bytes = Buffer.alloc(MAX_BODY_BYTES + 100_000, 'abc');
  const { calls } = await recordFetch(async (fetch) => {
    for (const body of [bytes, new Blob([bytes]), Readable.from([bytes.subarray(0, -9), bytes.subarray(-9)])])
      await fetch(url, post(body));
  });
  expect(requests.map(({ body }) => body.equals(bytes))).toEqual([true, true, true]);
  const omitted = { bytes: bytes.length, sha256: sha256(bytes) };
  const start = { bytes: MAX_BODY_BYTES, sha256: sha256(bytes.subarray(0, MAX_BODY_BYTES)) };
  expect(calls.map(({ request }) => request)).toMatchObject([
    { omitted },
    { omitted },
    { omitted: start, continues: true },
  ]);
});
