import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { generateSignerKey } from '#tlog';
import { MOCK_TOKEN, problem, startMockLog } from '../../../test/support/mock-log.js';
import { AdminClient } from './admin-client.js';
import { normaliseLogUrl } from './url.js';
import { MAX_REPLY_SIZE } from './exchange.js';
import { HttpLogReader } from './http-log-reader.js';
import { LogClient } from './log-client.js';
import { parseRetryAfter } from './retry.js';

const root = 'ab'.repeat(32);
const clientOf = (mock, options) => new LogClient({ trust: mock.trust, token: MOCK_TOKEN, ...options });

test('a retry after a lost reply returns the original entry', async () => {
  const mock = await startMockLog();
  mock.intercept = (_request, honest, response) => {
    const reply = honest();
    return mock.posts.length === 1 ? void response.destroy() : reply;
  };
  expect(await clientOf(mock).anchor({ root })).toMatchObject({ index: 0, entry: { root } });
  expect([mock.posts.length, mock.log.size]).toEqual([2, 1]);
});

test('a retry comes no sooner than Retry-After says', async () => {
  const mock = await startMockLog();
  const times = [];
  mock.intercept = (_request, honest) =>
    times.push(performance.now()) === 1
      ? { ...problem(429, 'rate_limited'), headers: { 'retry-after': '1' } }
      : honest();
  await clientOf(mock).anchor({ root });
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test('Retry-After may be seconds or a date', () => {
  expect(parseRetryAfter('2')).toBe(2000);
  expect(parseRetryAfter(new Date(Date.now() + 60_000).toUTCString())).toBeGreaterThan(50_000);
  expect(parseRetryAfter(new Date(0).toUTCString())).toBe(0);
  expect(parseRetryAfter(new Date(5000).toUTCString(), new Date(2000).toUTCString())).toBe(3000);
  expect(parseRetryAfter('soon')).toBeUndefined();
});

test.each([
  [
    'a wait beyond the time-out',
    { ...problem(503, 'queue_full'), headers: { 'retry-after': '3600' } },
    'log_unreachable',
  ],
  ['a halted log', { ...problem(503, 'log_halted'), headers: { 'retry-after': '1' } }, 'log_unreachable'],
  ['a refused token', problem(401, 'unauthorized'), 'unauthorized'],
  ['a read-only log', problem(403, 'read_only'), 'read_only'],
  ['a code that only the client may give', problem(400, 'bad_signature'), 'log_unreadable'],
  ['a web page', { status: 200, body: '<html>' }, 'log_unreadable'],
  ['another service', { status: 404, body: 'Not Found' }, 'log_unreadable'],
])('%s is reported without a retry', async (_name, reply, code) => {
  const mock = await startMockLog();
  mock.intercept = () => reply;
  await expect(clientOf(mock).anchor({ root })).rejects.toMatchObject({ code });
  expect(mock.posts).toHaveLength(1);
});

test('with no time-out given, a log that is not there is soon reported', async () => {
  const mock = await startMockLog();
  await mock.close();
  await expect(clientOf(mock).anchor({ root })).rejects.toThrow(/cannot reach .* refused/);
});

test.each([
  ["a gateway's 502", (response) => response.writeHead(502).end('<html>Bad Gateway</html>')],
  ['connections that are cut', (response) => response.destroy()],
  ['silence', () => {}],
])('3 s of %s are ridden out within the time-out', async (_, fail) => {
  const mock = await startMockLog();
  const until = performance.now() + 3000;
  mock.intercept = (_request, honest, response) =>
    performance.now() < until ? void fail(response) : honest();
  expect((await clientOf(mock, { timeoutMs: 60_000, silenceMs: 2500 }).anchor({ root })).index).toBe(0);
  expect(mock.posts.length).toBeLessThan(12);
});

test('a reply that never starts, or never ends, is given up', async () => {
  const mock = await startMockLog();
  const client = clientOf(mock, { silenceMs: 300 });
  mock.intercept = () => {};
  await expect(client.anchor({ root })).rejects.toThrow('it sent nothing for 0.3 s');
  mock.intercept = (_request, _honest, response) => {
    const drip = setInterval(() => response.write(' '), 10);
    response.on('close', () => clearInterval(drip));
  };
  await expect(client.anchor({ root })).rejects.toMatchObject({ code: 'log_unreachable' });
});

test('an oversize reply is refused, also one that is small until it is unpacked', async () => {
  const mock = await startMockLog();
  const body = ' '.repeat(MAX_REPLY_SIZE + 1);
  mock.intercept = () => ({ status: 200, body });
  await expect(clientOf(mock).getEntry(0)).rejects.toThrow('larger than 8 MiB');
  mock.intercept = (_request, _honest, response) =>
    void response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(body));
  await expect(clientOf(mock).getEntry(0)).rejects.toThrow('larger than 8 MiB');
});

test('a signal ends a request, and a pause between two', async () => {
  const mock = await startMockLog();
  for (const reply of [undefined, { ...problem(429, 'rate_limited'), headers: { 'retry-after': '20' } }]) {
    mock.intercept = () => reply;
    const client = clientOf(mock, { signal: AbortSignal.timeout(100) });
    await expect(client.anchorMany([{ root }])).rejects.toMatchObject({ name: 'TimeoutError' });
  }
});

test.each([301, 302, 307, 308])('a %i takes nothing elsewhere', async (status) => {
  const [mock, elsewhere] = [await startMockLog(), await startMockLog()];
  mock.intercept = ({ path }) => ({ status, headers: { location: elsewhere.url + path } });
  await expect(clientOf(mock).anchor({ root })).rejects.toThrow(`redirects to "${elsewhere.url}/roots"`);
  await expect(new AdminClient({ url: mock.url, token: MOCK_TOKEN }).listRecorders()).rejects.toThrow(
    'redirects',
  );
  expect(elsewhere.requests).toEqual([]);
});

test('no secret shows in an error, or in a printed client', async () => {
  const mock = await startMockLog();
  mock.intercept = ({ headers }) => problem(401, 'unauthorized', { detail: `bad ${headers.authorization}` });
  const client = clientOf(mock, { token: 'an-odd-secret' });
  expect(
    inspect([client, await client.anchor({ root }).catch((error) => error)], { depth: 9 }),
  ).not.toContain('odd-secret');
  expect(() => clientOf(mock, { token: 'odd\nsecret' })).toThrow(/^the token is empty, or holds [a-z ]+$/);
  const key = generateSignerKey('ci');
  expect(inspect(new LogClient({ trust: mock.trust, key }), { depth: 9 })).not.toContain(key.slice(-20));
});

test('a log may lie under a path, and a wrong path is not taken for "no such entry"', async () => {
  const mock = await startMockLog({ prefix: '/logs/a' });
  expect((await clientOf(mock, { url: `${mock.url}//` }).anchor({ root })).index).toBe(0);
  expect(await new HttpLogReader(mock.url).readEntry(1)).toBeUndefined();
  await expect(new HttpLogReader(`${mock.url}b`).findSeal({ root })).rejects.toMatchObject({
    code: 'log_unreadable',
  });
});

test.each([
  'localhost:6962',
  'log.example',
  'ftp://log.example',
  'https://me:secret@log.example',
  'https://log.example/?secret',
  '',
])('the URL %j is refused, and not quoted', (url) => {
  expect(() => normaliseLogUrl(url)).toThrow(/^the log's URL must (?!.*secret)/);
});

test('what creates a credential is sent only once', async () => {
  const mock = await startMockLog();
  mock.intercept = (_request, _honest, response) => void response.destroy();
  const admin = new AdminClient({ url: mock.url, token: MOCK_TOKEN });
  await expect(admin.addRecorder({ name: 'ci' })).rejects.toMatchObject({ code: 'log_unreachable' });
  expect(mock.posts).toHaveLength(1);
});

test.each(['', '.', '..'])('the credential id %j never revokes the whole recorder', async (id) => {
  const mock = await startMockLog();
  const admin = new AdminClient({ url: mock.url, token: MOCK_TOKEN });
  await expect(admin.revokeCredential('ci', id)).rejects.toMatchObject({ code: 'invalid_request' });
  expect(mock.requests).toEqual([]);
});
