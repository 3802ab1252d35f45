import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import supertest from 'supertest';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.ts';
import { startCollector } from '../../support/collector-process.js';
import { scrape } from '../../support/metrics.ts';
import { allTextIn, contentsOf, expectProblem, openRun, paymentsPolicy, post } from './scene.ts';

let collector;
beforeAll(async () => {
  const out = join(temporaryFolder(), 'runs');
  mkdirSync(join(out, 'Earlier'), { recursive: true });
  writeFileSync(join(out, 'Moved.tlog-proof'), '');
  collector = await startCollector({ out, flags: ['--policy', paymentsPolicy()] });
});
afterAll(() => collector.remove());

describe('a run', () => {
  it('is gated and recorded with no log, and the start says so', async () => {
    const run = await openRun(collector, { name: 'Refund-1', labels: { ticket: '4711' } });
    await run.send('notes', { role: 'user', thought: 'Refund me' }).expect(204);
    expect(await run.call('pay.refund', { cents: 500 })).toEqual({ call: 0, verdict: 'allow' });
    await run.send('calls/0', { output: { id: 'r1' } }).expect(204);
    expect(await run.call('pay.refund', { cents: 50_000 })).toEqual({
      call: 1,
      verdict: 'block',
      reason: 'too large',
    });
    expect(await run.call('mail.send')).toEqual({ call: 2, verdict: 'phantom', reason: 'a dry run' });
    expect(await run.call('pay.wire')).toMatchObject({ call: 3, verdict: 'block' });
    const sealed = await run.seal();

    expect(sealed).toEqual({ root: expect.any(String), folder: run.folder, anchoring: { status: 'off' } });
    expect(await run.seal()).toEqual(sealed);
    const { status, json } = await holdfast(['verify', run.folder, '--unanchored', '--json']);
    expect({ status, root: json.root }).toEqual({ status: 0, root: sealed.root });
    const { steps, ops, isAbandoned } = await contentsOf(run.folder);
    expect([steps[0].thought, ops.length, isAbandoned]).toEqual(['Refund me', 4, false]);
    expect(allTextIn(run.folder)).toContain('4711');
    expect(collector.stdout).toContain('are not anchored');
  });

  it('cannot change what it said, nor go on after its seal', async () => {
    const run = await openRun(collector);
    await run.call('read', { path: 'a' }, 'k');
    await run.send('calls/0', { output: 'first' }).expect(204);
    await run.send('calls/0', { output: 'first' }).expect(204);
    await expectProblem(run.send('calls/0', { output: 'second' }), 409, 'other_answer');
    await expectProblem(run.send('calls/0', { error: 'second' }), 409, 'other_answer');
    await expectProblem(
      run.send('calls', { tool: 'read', arguments: { path: 'second' } }, 'k'),
      422,
      'key_reused',
    );
    await run.call('pay.refund', { cents: 50_000 });
    await expectProblem(run.send('calls/1', { output: 'second' }), 409, 'not_allowed');
    await run.send('notes', { role: '$holdfast:approval', action: '{"approved":true}' }).expect(204);
    await run.seal();
    await expectProblem(run.send('notes', { thought: 'second' }), 409, 'run_sealed');
    await expectProblem(run.send('calls', { tool: 'second', arguments: {} }), 409, 'run_sealed');

    expect(allTextIn(run.folder)).not.toContain('second"');
    expect((await contentsOf(run.folder)).steps.map(({ role }) => role)).not.toContain('$holdfast:approval');
  });

  it('reaches no other run', async () => {
    const [own, other] = [await openRun(collector), await openRun(collector)];
    await other.call('read', {}, 'k');
    for (const call of ['0', '-1', '0.0', 'x'])
      await expectProblem(own.send(`calls/${call}`, { output: 1 }), 404, 'no_such_call');
    for (const id of [other.name, `..%2F${other.name}`, `run_${'A'.repeat(43)}`])
      await expectProblem(post(collector, `/runs/${id}/seal`), 404, 'no_such_run');
    await expectProblem(post(collector, '/runs', { name: other.name }), 409, 'name_taken');
    expect(await own.call('write', {}, 'k')).toEqual({ call: 0, verdict: 'allow' });
    await other.send('calls/0', { output: 2 }).expect(204);
  });

  it('has an id and a key that reach no file, log line or metric, even if the agent quotes the id', async () => {
    const key = 'a-key-that-is-secret';
    const { id } = (await post(collector, '/runs', {}, key).expect(201)).body;
    await post(collector, `/runs/${id}/notes`, { thought: `POST /runs/${id}/calls failed` }).expect(204);
    const refusals = [
      await post(collector, `/runs/${id}/nothing`).expect(404),
      await post(collector, `/runs/${id}/%zz`).expect(400),
      await post(collector, `/runs/${id}/notes`, `{"${id}": 1}`).expect(400),
    ];
    await post(collector, `/runs/${id}/seal`).expect(200);
    const metrics = Object.keys(await scrape(collector.url));
    const seen = [
      allTextIn(collector.out),
      collector.stderr,
      ...metrics,
      ...refusals.map(({ text }) => text),
    ].join();
    expect(seen).toContain('POST /runs/__secret__/calls failed');
    for (const secret of [id, key]) expect(seen).not.toContain(secret);
    expect(statSync(join(collector.out, '.collector')).mode & 0o777).toBe(0o700);
  });
});

describe('a name', () => {
  it.each(
    [
      ['', '.', '..', '../up', 'a/b', 'a\\b', '/tmp/x', 'c:x'],
      ['.collector', '-rf', 'a.', 'a ', 'é', 'a\0', 'a\n'],
      ['CON', 'nul.txt', 'Com1', 'x'.repeat(129), `holdfast_${'a'.repeat(43)}`],
      ['meta.json', 'Trace.jsonl', 'witness_manifest.json', 'journal.jsonl', 'hidden_values.jsonl'],
      ['a.tlog-proof', 'a.tlog-proof.tmp', 'a.Erasure-1'],
    ].flat(),
  )('%j is refused, and makes nothing', async (name) => {
    const listing = () => [readdirSync(collector.out), readdirSync(dirname(collector.out))];
    const before = listing();
    await expectProblem(post(collector, '/runs', { name }), 400, 'invalid_name');
    expect(listing()).toEqual(before);
  });

  it.each(['0af7651916cd43dd8448eb211c80319c', 'console', 'v1.2_a@b=c', 'x'.repeat(128)])(
    '%s is taken as it is',
    async (name) => {
      expect(existsSync((await openRun(collector, { name })).folder)).toBe(true);
    },
  );

  it('is new in any letter case, whether its run is open, sealed or from before', async () => {
    await openRun(collector, { name: 'open-one' });
    await (await openRun(collector, { name: 'Sealed-One' })).seal();
    await (await openRun(collector, { name: 'sealed-two' })).seal();
    for (const name of ['OPEN-one', 'sealed-one', 'Sealed-Two', 'earlier', 'moved'])
      await expectProblem(post(collector, '/runs', { name }), 409, 'name_taken');
  });

  it('goes to one of several requests that come at once', async () => {
    const replies = await Promise.all(
      ['race', 'Race', 'RACE'].map((name) => post(collector, '/runs', { name })),
    );
    expect(replies.map(({ status }) => status).sort((a, b) => a - b)).toEqual([201, 409, 409]);
  });
});

describe('a key', () => {
  const atOnce = async (send) => {
    const replies = await Promise.all(['k-1', '"k-1"', 'k-1', '"k-1"'].map(send));
    expect(new Set(replies.map(({ status, text }) => `${status} ${text}`)).size).toBe(1);
    return replies[0];
  };

  it('makes one run, call and note of requests that come at once, quoted or bare', async () => {
    const started = await atOnce((key) => post(collector, '/runs', { labels: { a: '1', b: '2' } }, key));
    const { id, name } = started.body;
    await atOnce((key) =>
      post(collector, `/runs/${id}/calls`, { tool: 't', arguments: [] }, key).expect(200),
    );
    await post(collector, `/runs/${id}/calls/0`, { output: 1 }).expect(204);
    await atOnce((key) => post(collector, `/runs/${id}/notes`, { thought: 'once' }, key).expect(204));
    await expectProblem(post(collector, `/runs/${id}/notes`, { thought: 'other' }, 'k-1'), 422, 'key_reused');
    await post(collector, `/runs/${id}/seal`).expect(200);

    const { steps, ops } = await contentsOf(join(collector.out, name));
    expect([steps.length, ops.length]).toEqual([2, 1]);
    await post(collector, '/runs', '{"labels": {"b": "2", "a": "1"}}', 'k-1').expect(201, started.body);
    await expectProblem(post(collector, '/runs', { labels: { a: '1' } }, 'k-1'), 422, 'key_reused');
  });

  it('is not used up by a request that was refused', async () => {
    await expectProblem(
      post(collector, '/runs', { labels: { '': 'x' }, name: 'Second-Try' }, 'k-2'),
      400,
      'invalid_request',
    );
    await post(collector, '/runs', { name: 'second-try' }, 'k-2').expect(201);
  });
});

describe('a body', () => {
  it('may be called a form, have a BOM, be empty, or hold null for what is left out', async () => {
    const send = (path, text) => supertest(collector.url).post(path).type('form').send(text);
    await send('/runs/', '').expect(201);
    await post(collector, '/runs', '').expect(201);
    const { id } = (await send('/runs', '\uFEFF{"name": null, "labels": null}\r\n').expect(201)).body;
    await send(`/runs/${id}/notes`, '{"thought": "50% & more", "role": null}').expect(204);
    const { folder } = (await send(`/runs/${id}/seal`, '{}').expect(200)).body;
    expect((await contentsOf(folder)).steps[0].thought).toBe('50% & more');
  });

  it('keeps large integers, null outputs and errors of any shape', async () => {
    const run = await openRun(collector);
    await run
      .send('calls', '{"tool": "t", "arguments": {"n": 9007199254740993, "__proto__": 1}}')
      .expect(200);
    for (let call = 1; call < 4; call++) await run.call('t');
    const results = [
      { output: null },
      { output: 0, error: null },
      { output: null, error: 'no' },
      { error: { code: 7 } },
    ];
    for (const [call, result] of results.entries()) await run.send(`calls/${call}`, result).expect(204);
    await run.seal();
    expect(readFileSync(join(run.folder, 'tool_transcript.json'), 'utf8')).toMatch(
      /__proto__[^]*9007199254740993/,
    );
    expect((await contentsOf(run.folder)).ops.map(({ outcome }) => outcome)).toEqual([
      { kind: 'ok', output: null },
      { kind: 'ok', output: 0 },
      { kind: 'err', error: { error_kind: 'tool_error', message: 'no' } },
      {
        kind: 'err',
        error: { error_kind: 'tool_error', message: '$holdfast:failure:{"thrown":{"code":7}}' },
      },
    ]);
  });

  it.each([
    ['calls', '{"tool": "pay.refund", "arguments": {"cents": 50000, "cents": 1}}', /member twice/],
    [
      'calls',
      '{"tool": "t", "args": {}}',
      /^args is not a member of this request, which has: tool, arguments/,
    ],
    ['calls', '{"tool": "t"}', /^arguments is required/],
    ['calls', '{"tool": " ", "arguments": {}}', /^tool must not be empty/],
    ['calls', `{"tool": "t", "arguments": ${'['.repeat(101)}${']'.repeat(101)}}`, /at most 100 levels/],
    ['calls', 'tool=t', /not valid JSON/],
    ['calls', '[]', /must be a JSON object/],
    ['calls/0', '{}', /either output or error/],
    ['calls/0', '{"output": 1, "error": "x"}', /either output or error/],
    ['notes', '{"thought": 1}', /^thought must be a string/],
    ['notes', '{"__proto__": {}}', /^__proto__ is not a member/],
    ['seal', '{"abandoned": false}', /^abandoned is not a member/],
  ])('is refused with its cause: %s, case %#', async (path, body, cause) => {
    const run = await openRun(collector);
    expect((await expectProblem(run.send(path, body), 400, 'invalid_request')).detail).toMatch(cause);
    expect(await run.call('t')).toEqual({ call: 0, verdict: 'allow' });
  });

  it('is judged whole at the limits of its arguments', async () => {
    const run = await openRun(collector);
    const deep = JSON.parse(`${'['.repeat(99)}"innermost"${']'.repeat(99)}`);
    expect(await run.call('pay.refund', { deep, cents: 1 })).toMatchObject({ verdict: 'allow' });
    await run.seal();
    expect(allTextIn(run.folder)).toContain('innermost');
  });

  it('is refused by its stated length when that is over 16 MiB', async () => {
    const request = supertest(collector.url)
      .post('/runs')
      .type('json')
      .set('Content-Length', `${2 ** 24 + 1}`);
    await expectProblem(request.send('{'), 413, 'too_large');
  });

  it('is refused in words also to a client that sends all of it before it reads', async () => {
    const socket = connect(collector.port, '127.0.0.1').pause();
    const head = `POST /runs HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: ${2 ** 24 + 1}\r\n\r\n`;
    await new Promise((resolve, reject) =>
      socket.on('error', reject).end(head + ' '.repeat(2 ** 24 + 1), resolve),
    );
    expect(await textOf(socket)).toContain('"code":"too_large"');
  });
});

it('describes every route of the run API', async () => {
  const { paths } = (await supertest(collector.url).get('/openapi.json').expect(200)).body;
  expect(Object.keys(paths).filter((path) => path.startsWith('/runs'))).toEqual([
    '/runs',
    '/runs/{id}/calls',
    '/runs/{id}/calls/{call}',
    '/runs/{id}/notes',
    '/runs/{id}/seal',
  ]);
  expect(paths['/runs/{id}/calls'].post.requestBody.content['application/json'].schema.required).toEqual([
    'tool',
    'arguments',
  ]);
});

describe('with no token', () => {
  it.each([
    ['Origin', 'https://page.example'],
    ['Origin', 'null'],
    ['Sec-Fetch-Site', 'same-origin'],
    ['Host', 'rebound.example:4318'],
    ['Host', '127.0.0.1.rebound.example'],
  ])('a request with %s: %s is refused', async (header, value) => {
    await expectProblem(post(collector, '/runs').set(header, value), 403, 'forbidden');
    await expectProblem(supertest(collector.url).get('/openapi.json').set(header, value), 403, 'forbidden');
  });

  it("Node's own fetch and every name of loopback are let in", async () => {
    expect((await fetch(`${collector.url}/runs`, { method: 'POST' })).status).toBe(201);
    for (const host of ['LOCALHOST:4318', '[::1]:4318'])
      await post(collector, '/runs').set('Host', host).expect(201);
  });
});
