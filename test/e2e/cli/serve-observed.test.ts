import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { signStatement } from '#anchor';
import { AdminClient } from '#client';
import { ed25519Signer, toBase64 } from '#tlog';
import { startLog } from '../../support/log-process.js';
import { scrape } from '../../support/metrics.js';
import { expectEventually } from '../../support/watched-log.js';

const WARN_ON_SIGNAL = `import { onSignal } from '${new URL('../../support/on-signal.js', import.meta.url)}';
  onSignal('SIGHUP', () => process.emitWarning('too old', 'DeprecationWarning'))`;
const env = {
  HOLDFAST_LOG_LEVEL: ' Debug',
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(WARN_ON_SIGNAL)}`,
};

let log;
beforeAll(async () => void (log = await startLog({ env })));
afterAll(() => log.remove());

const root = (digit) => digit.repeat(64);
const idOf = (reply) => reply.headers.get('x-request-id');
const lines = () => (log.stderr.match(/.+\n/g) ?? []).map((line) => JSON.parse(line));
const linesOf = (id) => lines().filter(({ requestId }) => requestId === id);

function post(path, body, headers = {}) {
  return fetch(log.url + path, {
    method: 'POST',
    headers: { authorization: `Bearer ${log.token}`, 'content-type': 'application/json', ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
}

test('counts what the hot route, the controllers and batches do, under labels that no client chooses', async () => {
  await post('/roots', { root: root('1'), run: 'a' });
  await post('/roots', { root: root('2'), run: 'a' });
  await post('/roots', root('3'), { 'content-type': 'text/plain' });
  const roots = [{ root: root('4') }, { root: root('4') }, { root: root('5'), run: 'a' }, {}, {}];
  await post('/roots/batch', { roots });
  for (const path of ['/entries/0', '/entries/1', '/chosen', '/%chosen']) await fetch(log.url + path);

  const samples = await scrape(log.url);
  expect(samples).toMatchObject({
    holdfast_tree_size: 3,
    holdfast_appended_entries_total: 3,
    holdfast_batch_size_count: 4,
    holdfast_batch_size_sum: 6,
    holdfast_append_duration_seconds_count: 4,
    holdfast_queue_depth: 0,
    holdfast_ready: 1,
    holdfast_halted: 0,
    'holdfast_http_requests_total{route="/roots",status="201"}': 2,
    'holdfast_http_requests_total{route="/roots",status="409"}': 1,
    'holdfast_http_requests_total{route="/entries/:index",status="200"}': 2,
    'holdfast_read_duration_seconds_count{route="/entries/:index"}': 2,
    'holdfast_refusals_total{code="conflict"}': 2,
    'holdfast_refusals_total{code="invalid_request"}': 3,
    'holdfast_refusals_total{code="not_found"}': 1,
    'holdfast_refusals_total{code="queue_full"}': 0,
    process_resident_memory_bytes: expect.any(Number),
  });
  expect(samples.holdfast_append_duration_seconds_sum).toBeGreaterThan(
    samples.holdfast_commit_duration_seconds_sum,
  );
  expect(Object.keys(samples).join()).not.toMatch(/chosen|holdfast_witness/);
  await expectEventually(
    async () => (await scrape(log.url)).holdfast_self_audit_passes_total,
  ).toBeGreaterThan(0);
});

test.each([
  ['the hot route', 'application/json'],
  ['a controller', 'text/plain'],
])('%s returns a sane request id, replaces any other, and logs it', async (_name, type) => {
  const send = (id) =>
    post('/roots', '', { 'content-type': type, 'x-request-id': id, authorization: 'Bearer x' });
  expect(idOf(await send(`id=${type}`))).toBe(`id=${type}`);
  await expectEventually(() => linesOf(`id=${type}`)).toMatchObject([
    {
      level: 'info',
      method: 'POST',
      route: '/roots',
      status: 401,
      code: 'unauthorized',
      address: '127.0.0.1',
    },
    { level: 'debug', route: '/roots', status: 401, ms: expect.any(Number) },
  ]);
  const made = await Promise.all(['', 'a "b"', 'é', 'x'.repeat(129)].map(async (id) => idOf(await send(id))));
  expect(new Set(made.filter((id) => /^[0-9a-f]{16}$/.test(id))).size).toBe(4);
});

test('what is not HTTP gets a request id too', async () => {
  const reply = await text(connect(log.port, '127.0.0.1').end('hello\r\n\r\n'));
  expect(reply).toMatch(/^HTTP\/1.1 400 /);
  const id = /X-Request-Id: (\S+)/.exec(reply)[1];
  await expectEventually(() => linesOf(id)[0]).toMatchObject({ status: 400, route: 'none' });
});

test('the access log has accepted paths, and nothing else that a client sent', async () => {
  const paths = ['/hunter2', '/%hunter2', '/proof/hunter2', '/entries?hunter2', '/entries?recorder=hunter2'];
  for (const path of paths) await fetch(log.url + path, { headers: { 'x-request-id': log.adminToken } });
  await post('/roots', { root: root('6'), hunter2: 1 });
  await post('/roots?hunter2', '{"hunter2', { authorization: 'Bearer hunter2' });
  const id = idOf(await post('/roots', { root: root('6') }));
  await expectEventually(() => linesOf(id)).toMatchObject([{ level: 'debug', path: '/roots', status: 201 }]);
  for (const secret of ['hunter2', log.token, log.adminToken]) expect(log.stderr).not.toContain(secret);
});

test('a revoked credential is logged with its recorder, and answered like one that never was', async () => {
  const admin = new AdminClient({ url: log.url, token: log.adminToken });
  const [key, otherKey] = [1, 2].map(() => ed25519Signer(randomBytes(32)));
  const bearer = await admin.addRecorder({ name: 'bearer' });
  const signer = await admin.addRecorder({ name: 'signer', publicKey: toBase64(key.publicKey) });
  for (const { name } of [bearer, signer]) await admin.revokeRecorder(name);

  const claim = { recorder: 'signer', root: root('7') };
  const withKey = (pair) => [{ ...claim, signature: signStatement('any', claim, pair) }, {}];
  const withToken = (token) => [{ root: root('7') }, { authorization: `Bearer ${token}` }];
  const send = (path, [body, headers]) =>
    fetch(log.url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify(path === '/roots' ? body : { roots: [body, body] }),
    });
  const whose = (reply) => linesOf(idOf(reply)).filter((line) => 'credential' in line);
  // A flood of unknown tokens must not use up these lines.
  await Promise.all(Array.from({ length: 110 }, () => send('/roots', withToken('unknown'))));
  for (const [{ name, credential }, revoked, unknown] of [
    [bearer, withToken(bearer.token), withToken('unknown')],
    [signer, withKey(key), withKey(otherKey)],
  ]) {
    for (const path of ['/roots', '/roots/batch']) {
      const [stranger, reply] = [await send(path, unknown), await send(path, revoked)];
      expect([reply.status, await reply.text()]).toEqual([stranger.status, await stranger.text()]);
      await expectEventually(() => whose(reply)).toMatchObject([
        { code: 'unauthorized', recorder: name, credential },
      ]);
      expect(whose(stranger)).toEqual([]);
    }
  }
  expect(log.stderr).not.toContain(bearer.token.slice(-20));
});

test("a library's warning is a JSON line like any other", async () => {
  process.kill(log.pid, 'SIGHUP');
  await expectEventually(() => lines().filter(({ msg }) => msg === 'too old')).toMatchObject([
    { level: 'warn', type: 'DeprecationWarning' },
  ]);
  expect(log.stderr).not.toContain('DeprecationWarning: too old');
});

test('by default only refusals are logged, and a flood of one kind is cut short and hides no other', async () => {
  await log.restart({ env: {}, flags: ['--read-only'] });
  const began = performance.now();
  for (let i = 0; i < 15; i++) await Promise.all(Array.from({ length: 20 }, () => fetch(`${log.url}/none`)));
  const answered = idOf(await fetch(`${log.url}/checkpoint`));
  const refused = idOf(await post('/roots', {}));
  await expectEventually(() => linesOf(refused)).toMatchObject([{ code: 'read_only' }]);
  expect(linesOf(answered)).toEqual([]);
  expect(lines().length).toBeLessThan(102 + (performance.now() - began) / 1000);
  expect(await scrape(log.url)).toMatchObject({
    'holdfast_refusals_total{code="not_found"}': 300,
    holdfast_ready: 1,
  });
});
