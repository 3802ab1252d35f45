import { describe, expect, test } from 'vitest';
import { parseReceipt, verifyReceipt } from '#anchor';
import { generateSignerKey, parseSignerKey, toBase64 } from '#tlog';
import { MemoryLog, witnessKey } from '../../../test/support/memory-log.js';
import { MOCK_TOKEN, problem, startMockLog } from '../../../test/support/mock-log.js';
import { LogClient } from './log-client.js';

const digest = (n) => n.toString(16).padStart(64, 'a');
const seal = { root: digest(1), run: 'deploy/1', manifest: digest(2) };

async function setUp(logOptions = {}, clientOptions = {}) {
  const mock = await startMockLog(logOptions);
  const credential = clientOptions.key ? {} : { token: MOCK_TOKEN };
  return {
    mock,
    log: mock.log,
    client: new LogClient({ trust: mock.trust, ...credential, ...clientOptions }),
  };
}

const failure = (promise) =>
  promise.then(
    () => expect.unreachable('it succeeded'),
    (error) => error,
  );
const codes = (results) => results.map((result) => (result.ok ? result.created : result.error.code));

describe('an honest log', () => {
  test('gives a receipt that verifies offline, and the original entry for a repeat', async () => {
    const { client, log } = await setUp();
    const first = await client.anchor({ ...seal, root: ` ${seal.root.toUpperCase()}\r\n` });
    expect(verifyReceipt(parseReceipt(first.receipt), log.trust()).entry).toMatchObject(seal);
    expect(first.created).toBe(true);
    expect(await client.anchor(seal)).toMatchObject({ created: false, index: 0, entry: first.entry });
  });

  test('proves the entry behind a conflict, and behind a mark that comes too late', async () => {
    const { client } = await setUp();
    await client.anchor(seal);
    const conflict = await failure(client.anchor({ ...seal, root: digest(3) }));
    expect(conflict).toMatchObject({ code: 'conflict', kind: 'evidence', proved: { index: 0, entry: seal } });
    expect(conflict.message).toContain(`with root ${seal.root}, but this one has root ${digest(3)}`);
    expect((await failure(client.anchor({ ...seal, manifest: undefined }))).message).toContain(
      'has no manifest',
    );
    expect(await failure(client.anchor({ root: digest(3), run: seal.run, events: 0 }))).toMatchObject({
      code: 'run_sealed',
    });
  });

  test('is sent many roots a thousand at a time, and gives a result for each', async () => {
    const { client, mock } = await setUp();
    const many = Array.from({ length: 1001 }, (_, i) => ({ root: digest(0x1000 + i), run: `run/${i}` }));
    const results = await client.anchorMany([...many, many[0], { ...many[1], root: digest(0) }]);
    expect(mock.posts.map(({ body }) => body.roots.length)).toEqual([1000, 3]);
    expect(codes(results)).toEqual([...many.map(() => true), false, 'conflict']);
    expect(results[1000].entry).toMatchObject(many[1000]);
  });

  test('gets a signature and no token from a recorder with a key, for the log that is at the URL', async () => {
    const key = generateSignerKey('release');
    const mock = await startMockLog();
    const trust = `log ${new MemoryLog({ origin: 'retired.example' }).vkey}\n${mock.trust}`;
    const anchored = await new LogClient({ trust, key }).anchor(seal);
    expect(anchored.recorderKey).toBe(toBase64(parseSignerKey(key).publicKey));
    expect(anchored.entry.recorder).toBe('release');
    expect(mock.posts[0].headers.authorization).toBeUndefined();
  });

  test('answers look-ups, which carry no token', async () => {
    const { client, log, mock } = await setUp();
    for (const events of [0, 1, 2, undefined])
      log.append({ recorder: 'ci', run: 'a', events, root: seal.root });
    expect((await client.findSeal({ root: seal.root.toUpperCase(), run: 'a' })).index).toBe(3);
    expect(await client.findSeal({ root: digest(9) })).toBeUndefined();
    expect((await client.getEntry(1)).entry.events).toBe(1);
    expect(await client.getEntry(4)).toBeUndefined();
    const indexes = [];
    for await (const { index } of client.entries({ recorder: 'ci', after: 0 })) indexes.push(index);
    expect(indexes).toEqual([1, 2, 3]);
    expect((await client.checkpoint({ since: log.head(1) })).size).toBe(4);
    expect(mock.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test.each([
    { root: 'abc' },
    { ...seal, run: 'two words' },
    { ...seal, run: `x/${MOCK_TOKEN}` },
    { ...seal, run: null },
    { ...seal, events: 1 },
    { root: seal.root, events: 1 },
    { root: seal.root, run: 'a', events: 0.5 },
    { root: seal.root, runName: 'a' },
  ])('is sent nothing when one submission is %j', async (bad) => {
    const { client, mock } = await setUp();
    const error = await failure(client.anchorMany([seal, bad]));
    expect(error.code).toBe('invalid_request');
    expect(error.message).not.toContain(MOCK_TOKEN);
    expect(mock.requests).toEqual([]);
  });
});

describe('a lying log', () => {
  const logged = (log, claim) => log.anchor(log.append({ recorder: 'mock', ...claim }));
  const lies = [
    ['another root', 'wrong_entry', (log) => logged(log, { ...seal, root: digest(9) })],
    ['another run', 'wrong_entry', (log) => logged(log, { ...seal, run: 'other' })],
    ['no manifest', 'wrong_entry', (log) => logged(log, { ...seal, manifest: undefined })],
    ['a mark for a seal', 'wrong_entry', (log) => logged(log, { ...seal, manifest: undefined, events: 3 })],
    [
      'true members around a false entry',
      'wrong_entry',
      (log) => ({ ...logged(log, { root: digest(9) }), ...seal }),
    ],
    ['another index', 'bad_inclusion_proof', (log) => ({ ...logged(log, seal), index: 0 })],
    ['an index beyond the tree', 'bad_inclusion_proof', (log) => ({ ...logged(log, seal), index: 7 })],
    ['no proof', 'bad_inclusion_proof', (log) => ({ ...logged(log, seal), inclusion: [] })],
    ['another key', 'bad_signature', () => logged(new MemoryLog(), seal)],
    ['another origin', 'unknown_log', () => logged(new MemoryLog({ origin: 'other.example' }), seal)],
    [
      'a false recorder signature',
      'bad_recorder_signature',
      (log) => logged(log, { ...seal, signature: toBase64(new Uint8Array(96).fill(9)) }),
    ],
    ['a malformed entry', 'log_unreadable', (log) => ({ ...logged(log, seal), entry: 'entry' })],
    ['a malformed checkpoint', 'log_unreadable', (log) => ({ ...logged(log, seal), checkpoint: 'x' })],
  ];

  test.each(lies)('is caught acknowledging with %s, alone and in a batch', async (_name, code, lie) => {
    const { client, mock, log } = await setUp();
    log.append({ recorder: 'mock', root: digest(0) });
    mock.intercept = ({ path }) => {
      const { checkpoint, ...anchor } = lie(log);
      return path === '/roots'
        ? { status: 201, body: { ...anchor, checkpoint } }
        : { status: 200, body: { checkpoint, results: [{ status: 201, ...anchor }] } };
    };
    expect((await failure(client.anchor(seal))).code).toBe(code);
    expect(codes(await client.anchorMany([seal]))).toEqual([code]);
  });

  test.each([
    ['nothing', 'log_unreadable', () => undefined],
    ['another run', 'wrong_entry', (log) => logged(log, { root: digest(9), run: 'other' })],
    ['a mark', 'wrong_entry', (log) => logged(log, { root: digest(9), run: seal.run, events: 1 })],
    ['the very same seal', 'wrong_entry', (log) => logged(log, seal)],
    [
      'an entry that it never signed',
      'bad_signature',
      () => logged(new MemoryLog(), { ...seal, root: digest(9) }),
    ],
  ])('cannot base a conflict on %s', async (_name, code, original) => {
    const { client, mock, log } = await setUp();
    mock.intercept = () => problem(409, 'conflict', { anchor: original(log) });
    expect((await failure(client.anchor(seal))).code).toBe(code);
  });

  test.each([200, 201])("cannot drop the recorder's signature from a %i", async (status) => {
    const { client, mock, log } = await setUp({}, { key: generateSignerKey('mock') });
    mock.intercept = () => ({ status, body: logged(log, seal) });
    expect((await failure(client.anchor(seal))).code).toBe('wrong_entry');
  });

  test('cannot swap or drop the results of a batch', async () => {
    const { client, mock } = await setUp();
    const two = [seal, { root: digest(3) }];
    mock.intercept = ({ body }) => mock.batch(body.roots.toReversed());
    expect(codes(await client.anchorMany(two))).toEqual(['wrong_entry', 'wrong_entry']);
    mock.intercept = ({ body }) => mock.batch(body.roots.slice(1));
    expect(codes(await client.anchorMany(two))).toEqual(['log_unreadable', 'log_unreadable']);
  });

  test('cannot answer a look-up with some other true entry', async () => {
    const { client, mock, log } = await setUp();
    const mark = logged(log, { root: seal.root, run: 'a', events: 2 });
    mock.intercept = ({ path }) => ({
      status: 200,
      body: path === '/entries' ? { entries: [mark], next: 0 } : mark,
    });
    expect((await failure(client.findSeal({ root: seal.root }))).code).toBe('wrong_entry');
    expect((await failure(client.getEntry(5))).code).toBe('wrong_entry');
    expect((await failure(client.entries({ recorder: 'other' }).next())).code).toBe('wrong_entry');
    const endless = client.entries();
    await endless.next();
    expect((await failure(endless.next())).code).toBe('wrong_entry');
    const falling = client.entries({ order: 'newest' });
    await falling.next();
    expect((await failure(falling.next())).code).toBe('wrong_entry');
  });

  test.each([2, 3])('is caught forking, at size %i', async (size) => {
    const { client, log } = await setUp();
    logged(log, { root: digest(0) });
    const fork = log.fork();
    logged(fork, { root: digest(9) });
    while (log.size < size) logged(log, { root: digest(log.size) });
    expect((await failure(client.checkpoint({ since: fork.head() }))).code).toBe('bad_consistency_proof');
  });
});

describe('witnesses', () => {
  const witnesses = [witnessKey('w1.example'), witnessKey('w2.example')];

  test('are waited for', async () => {
    const { client, mock, log } = await setUp({ witnesses });
    mock.intercept = (_request, honest) => {
      mock.cosigners = witnesses.slice(0, Math.floor(mock.requests.length / 2)).map((key) => ({ key }));
      return honest();
    };
    const { receipt } = await client.anchor(seal);
    expect(verifyReceipt(parseReceipt(receipt), log.trust()).checkpoint.cosigned).toHaveLength(2);
    expect(mock.requests.map(({ path }) => path)).toEqual([
      '/roots',
      '/entries/0',
      '/entries/0',
      '/entries/0',
    ]);
  });

  test('that never answer time out, and a later call finishes', async () => {
    const { client, mock } = await setUp({ witnesses }, { timeoutMs: 50 });
    mock.cosigners = [];
    const error = await failure(client.anchor(seal));
    expect(error).toMatchObject({ code: 'not_witnessed', kind: 'availability', proved: { index: 0 } });
    expect(codes(await client.anchorMany([seal, { root: digest(3) }]))).toEqual([
      'not_witnessed',
      'not_witnessed',
    ]);
    expect((await failure(client.getEntry(0))).code).toBe('not_witnessed');
    expect((await failure(client.checkpoint())).code).toBe('not_witnessed');
    mock.cosigners = undefined;
    expect(codes(await client.anchorMany([seal, { root: digest(3) }]))).toEqual([false, false]);
  });

  test('date a repeat by the earliest checkpoint that they cosigned', async () => {
    const { client, mock, log } = await setUp({ witnesses });
    await client.anchorMany([seal, { root: digest(3) }]);
    const earliest = log.anchor(0, { size: 1, cosigners: witnesses.map((key) => ({ key, time: 1000 })) });
    mock.intercept = ({ method }, honest) => (method === 'GET' ? { status: 200, body: earliest } : honest());
    expect((await client.anchor(seal)).checkpoint).toMatchObject({ size: 1, witnessedAt: 1000 });
  });

  test('cannot be shown another entry than the one that was acknowledged', async () => {
    const { client, mock, log } = await setUp({ witnesses });
    const fork = log.fork();
    fork.append({ recorder: 'mock', ...seal, time: 5 });
    mock.cosigners = [];
    mock.intercept = ({ method }, honest) =>
      method === 'GET' ? { status: 200, body: fork.anchor(0) } : honest();
    expect((await failure(client.anchor(seal))).code).toBe('wrong_entry');
  });
});

describe('a batch that is put off', () => {
  const three = [1, 2, 3].map((n) => ({ root: digest(n) }));

  test('is sent again without what the log has taken', async () => {
    const { client, mock } = await setUp();
    mock.intercept = ({ body }) => {
      const reply = mock.batch(body.roots.slice(0, 1));
      reply.body.results.push(...body.roots.slice(1).map(() => problem(429, 'rate_limited').body));
      return reply;
    };
    const answered = [];
    expect(codes(await client.anchorMany(three, { onAnswered: (n) => answered.push(n) }))).toEqual([
      true,
      true,
      true,
    ]);
    expect(mock.posts.map(({ body }) => body.roots.length)).toEqual([3, 2, 1]);
    expect(answered).toEqual([1, 1, 1]);
  });

  test('for too long still gives the receipts that it got', async () => {
    const { client, mock } = await setUp({}, { timeoutMs: 100 });
    mock.intercept = (_request, honest) => {
      if (mock.posts.length > 1) return problem(503, 'queue_full');
      const reply = honest();
      reply.body.results[2] = problem(503, 'queue_full').body;
      return reply;
    };
    expect(codes(await client.anchorMany(three))).toEqual([true, true, 'log_unreachable']);
  });
});

describe('with several trust files', () => {
  const witnesses = [witnessKey('w1')];
  const demanding = (log, name) => new MemoryLog({ key: log.key, witnesses: [witnessKey(name)] }).trustText();
  const clientOf = (mock, trust) =>
    new LogClient({ trust, url: mock.url, token: MOCK_TOKEN, timeoutMs: 300 });

  test('a client anchors under the one whose witnesses cosign', async () => {
    const mock = await startMockLog({ witnesses });
    const anchored = await clientOf(mock, [demanding(mock.log, 'replaced'), mock.log.trust()]).anchor(seal);
    expect(anchored.checkpoint.cosigned).toMatchObject([{ witness: 'w1' }]);
  });

  test.each([
    ['this log', (log) => log.trustText()],
    ['another log', () => new MemoryLog({ origin: 'log.example/other' }).trustText()],
  ])('`quorum none` for %s does not excuse the witnesses that another demands', async (_name, lax) => {
    const mock = await startMockLog();
    const client = clientOf(mock, [lax(mock.log), demanding(mock.log, 'silent')]);
    expect(await failure(client.anchor(seal))).toMatchObject({ code: 'not_witnessed' });
  });
});
