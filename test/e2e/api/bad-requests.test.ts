import { afterEach, describe, expect, it } from 'vitest';
import { expectProblem, newRoot, useLog } from './api-log.ts';

const log = useLog();
const root = newRoot();

async function expectNothingAppended() {
  expect(await log.size()).toBe(0);
}

afterEach(expectNothingAppended);

const postJson = (path, text) => log.post(path).type('json').send(text);

function expectInvalid(response, member) {
  expectProblem(response, 400, 'invalid_request', { member, detail: expect.stringContaining(member) });
}

const BAD_CLAIMS = [
  ['root', { root: undefined }],
  ...[root.slice(1), `${root}0`, 'g'.repeat(64), '', 5, null, [root]].map((value) => [
    'root',
    { root: value },
  ]),
  ...['', 'a b', '-a', 'é', 'a\n', 'a\0', 'a'.repeat(201), 5, null].map((run) => ['run', { run }]),
  ...[-1, 1.5, '1', 2 ** 53, null].map((events) => ['events', { run: 'a', events }]),
  ['events', { events: 0 }],
  ...['abc', '', null].map((manifest) => ['manifest', { manifest }]),
  ['manifest', { run: 'a', events: 0, manifest: root }],
  ...['Local', '', null].map((recorder) => ['recorder', { recorder }]),
  ...['AAAA', '_'.repeat(128), null].map((signature) => ['signature', { recorder: 'local', signature }]),
  ...['runs', 'Run', 'time', 'previous', 'constructor'].map((name) => [name, { [name]: 1 }]),
];

describe('a bad claim', () => {
  it.each(BAD_CLAIMS)('names %s in %j', async (member, change) => {
    expectInvalid(await log.submit({ root, ...change }), member);
  });

  it('gets the same problem in a batch', async () => {
    const { body } = await log.batch(BAD_CLAIMS.map(([, change]) => ({ root, ...change }))).expect(200);
    expect(body.results).toMatchObject(
      BAD_CLAIMS.map(([member]) => ({ status: 400, code: 'invalid_request', member })),
    );
  });

  it('is refused if its run name holds a token, which is not echoed', async () => {
    const responses = [
      await log.submit({ root, run: `ci/${log.token}` }),
      await log.post(`/roots?run=${log.token}`).type('text').send(root),
    ];
    for (const response of responses) {
      expectInvalid(response, 'run');
      expect(response.text).not.toContain(log.token);
    }
  });
});

describe('a bad body', () => {
  it.each([
    '',
    '{',
    'null',
    '[]',
    `"${root}"`,
    root,
    `{"root":"${root}"} x`,
    `{"root":"${root}","__proto__":{}}`,
  ])('is refused as the JSON %s', async (text) => {
    expectProblem(await postJson('/roots', text), 400, 'invalid_request');
    expectProblem(await postJson('/roots/batch', text), 400, 'invalid_request');
  });

  it.each(['', 'abc', `${root}\n${root}`, `root=${root}`])('is refused as the bare root %j', async (text) => {
    expectInvalid(await log.post('/roots').type('form').send(text), 'root');
  });

  it('is told of the content type when JSON comes without it', async () => {
    const response = await log.post('/roots').type('form').send(JSON.stringify({ root }));
    expectProblem(response, 400, 'invalid_request', { detail: expect.stringContaining('application/json') });
  });

  it.each([
    ['roots', {}],
    ['roots', { roots: { root } }],
    ['roots', { roots: Array.from({ length: 1001 }, () => ({ root })) }],
    ['run', { roots: [{ root }], run: 'a' }],
  ])('names %s in a batch (%#)', async (member, body) => {
    expectInvalid(await log.post('/roots/batch').send(body), member);
  });

  it.each(['/roots', '/roots/batch', '/admin/recorders'])(
    'is too large for %s by its length alone',
    async (path) => {
      const sent = path === '/admin/recorders' ? log.admin('post') : log.post(path);
      expectProblem(await sent.type('json').set('Content-Length', '100000000').send('{'), 413, 'too_large');
    },
  );

  it('is too large when it comes in chunks, with no length', async () => {
    const sent = log.post('/roots').type('text');
    sent.write(root.padEnd(20_000));
    expectProblem(await sent, 413, 'too_large');
  });

  it('is a problem even where its content type cannot be read', async () => {
    expectProblem(
      await log.post('/roots').set('Content-Type', 'json').send(Buffer.from('{}')),
      400,
      'invalid_request',
    );
  });

  it('is refused with deep nesting', async () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    expectInvalid(await postJson('/roots', `{"root":${nested(1000)}}`), 'body');
    expectInvalid(await postJson('/roots/batch', `{"roots":[{"root":${nested(500_000)}}]}`), 'body');
  });

  it('is refused with a member given twice, since either could be meant', async () => {
    const response = await postJson('/roots', `{"root":"${root}","run":"a","run":"b"}`);
    expectProblem(response, 400, 'invalid_request', { detail: expect.stringContaining('run') });
  });

  it('is told of the encoding when a bare root comes in UTF-16', async () => {
    const response = await log
      .post('/roots')
      .type('text')
      .send(Buffer.from(`\uFEFF${root}`, 'utf16le'));
    expectProblem(response, 400, 'invalid_request', { detail: expect.stringContaining('UTF-16') });
  });

  it('is not echoed at length', async () => {
    const response = await log.post('/roots/batch').send({ roots: [], ['a'.repeat(100_000)]: 1 });
    expectProblem(response, 400, 'invalid_request');
    expect(response.text.length).toBeLessThan(1000);
  });
});

describe('a bad query', () => {
  it.each([
    ['rnu', 'rnu=a'],
    ['events', 'run=a&events=1'],
    ['__proto__', '__proto__=a'],
    ['run', 'run='],
    ['run', 'run=a&run=b'],
  ])('names %s for a bare root with ?%s', async (member, query) => {
    expectInvalid(await log.post(`/roots?${query}`).type('text').send(root), member);
  });

  it('is not ignored beside JSON', async () => {
    expectInvalid(await log.post('/roots?run=a').send({ root }), 'run');
    expectInvalid(await log.post('/roots/batch?run=a').send({ roots: [{ root }] }), 'run');
  });

  it.each([
    ['root', '/proof/abc'],
    ['root', `/proof/${'a'.repeat(200)}`],
    ['rnu', `/proof/${root}?rnu=a`],
    ['recorder', `/proof/${root}?recorder=%00`],
    ['manifest', `/proof/${root}?manifest=abc`],
    ['root', '/entries?root=abc'],
    ['run', '/entries?run=a%20b'],
    ['order', '/entries?order=desc'],
    ['before', '/entries?before=-1'],
    ['page', '/entries?page=2'],
    ...['0', '1001', '', 'ten', '1.5'].map((limit) => ['limit', `/entries?limit=${limit}`]),
    ...['-2', '', '1e3', `${2 ** 53}`].map((after) => ['after', `/entries?after=${after}`]),
    ...['-1', 'one', '0x1', `${2 ** 53}`].map((index) => ['index', `/entries/${index}`]),
    ['from', '/consistency/a/1'],
    ['to', '/consistency/1/1.5'],
  ])('names %s in %s', async (member, path) => {
    expectInvalid(await log.get(path), member);
  });
});

describe('a bad route', () => {
  it.each(['/nothing', '/roots', '/tile/0/0', '/tile/0/000.p/256', '/tile/64/000'])(
    '%s is not found',
    async (path) => {
      expectProblem(await log.get(path), 404, 'not_found');
    },
  );

  it('cannot change an entry', async () => {
    expectProblem(await log.http.delete('/entries/0'), 404, 'not_found');
  });

  it('is a problem even where the headers are too large to read', async () => {
    expectProblem(await log.get(`/${'a'.repeat(17_000)}`), 431, 'headers_too_large');
  });

  it('is a problem even where the URL cannot be decoded', async () => {
    expectProblem(await log.get('/proof/%E0%A4'), 400, 'invalid_request');
  });
});

describe('a submission with no authority', () => {
  it.each([
    ['no header', undefined],
    ['an unknown token', `Bearer holdfast_${'A'.repeat(43)}`],
    ['an empty token', 'Bearer'],
    ['another scheme', 'Basic YTpi'],
  ])('is refused with %s', async (_name, header) => {
    const response = await log.http
      .post('/roots')
      .set(header ? { authorization: header } : {})
      .send({ root });
    expectProblem(response, 401, 'unauthorized');
    expect(response.headers['www-authenticate']).toMatch(/^Bearer/);
  });

  it("is refused with a recorder's name alone, or with the admin token", async () => {
    expectProblem(await log.http.post('/roots').send({ root, recorder: 'local' }), 401, 'unauthorized');
    expectProblem(await log.submit({ root }, log.file('admin.token').trim()), 401, 'unauthorized');
  });

  it('is refused in a batch too', async () => {
    expectProblem(await log.batch([{ root }], `holdfast_${'A'.repeat(43)}`), 401, 'unauthorized');
    expectProblem(await log.http.post('/roots/batch').send({ roots: [{ root }] }), 401, 'unauthorized');
  });
});
