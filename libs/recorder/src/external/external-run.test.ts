import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { JOURNAL_FILE } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { MOCK_TOKEN, problem, startMockLog } from '../../../../test/support/mock-log.js';
import { recordedOps } from '../../../../test/support/recorded-ops.js';
import { latch, newOut, policyFile, textIn } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { checkPolicy, ExternalRun, loadPolicy, recoverRun } from '../index.js';

const policy = await loadPolicy(
  policyFile(
    'schema_version = 2\ndefault = "allow"',
    { id: 'rm', tool_pattern: 'rm', verdict: 'block' },
    { id: 'big', tool_pattern: 'pay', when: 'args.n > 5', verdict: 'ask' },
    { id: 'twice', tool_pattern: 'pay', verdict: 'block', history_tool_pattern: 'pay', history_max_calls: 2 },
  ),
);
const pay = (n, key) => ({ tool: 'Pay', arguments: { n }, key });

async function held(opening) {
  const run = await opening;
  onTestFinished(() => run.close());
  return run;
}
const start = (options) => held(ExternalRun.start({ out: newOut(), name: 'job', policy, ...options }));
const open = (folder, settings) => held(ExternalRun.open(folder, { policy, ...settings }));

/** The folder as a kill would leave it, with only the first `length` bytes of the journal. */
function killed({ folder }, length) {
  const copy = newOut();
  cpSync(folder, copy, { recursive: true, filter: (path) => !statSync(path).isSocket() });
  if (length !== undefined) truncateSync(join(copy, JOURNAL_FILE), length);
  return copy;
}

test('calls are gated, and results may come in any order', async () => {
  const run = await start({ labels: { team: 'a' } });
  run.note({ role: 'user', action: 'pay them' });
  const decisions = [
    await run.request({ ...pay(1), id: 'toolu_{1"' }),
    await run.request(pay(2)),
    await run.request(pay(3)),
  ];
  expect(decisions).toEqual([
    { call: 0, verdict: 'allow' },
    { call: 1, verdict: 'allow' },
    { call: 2, verdict: 'block', reason: 'the rule', ruleId: 'twice' },
  ]);
  run.answer(1, { error: 'declined' });
  run.answer(0, { output: 2n ** 63n });
  const { folder, calls, anchoring } = await run.seal();
  expect({ calls, anchoring }).toEqual({ calls: 3, anchoring: { status: 'off' } });
  expect((await recordedOps(folder)).map((op) => op.outcome ?? op.disposition)).toMatchObject([
    'blocked',
    { kind: 'err', error: { error_kind: 'tool_error', message: 'declined' } },
    { kind: 'ok', output: 2n ** 63n },
  ]);
  expect(JSON.parse(textIn(folder, 'run_details.json'))).toMatchObject({
    labels: { team: 'a' },
    calls: [{ id: 'toolu_{1"' }, {}, {}],
  });
  expect(await checkPolicy(policy, folder)).toMatchObject({ differences: [], undecided: [] });
});

test('nothing that the agent said can be changed, nor a refused call given a result', async () => {
  const run = await start();
  await run.request(pay(1, 'a'));
  await run.request({ tool: 'rm', arguments: '/' });
  run.answer(0, { output: { a: 1, b: 2 } });
  run.answer(0, { output: { b: 2, a: 1 } });
  expect(() => run.answer(0, { output: 'other' })).toThrow(typedError('other_answer'));
  expect(() => run.answer(0, { error: { a: 1, b: 2 } })).toThrow(typedError('other_answer'));
  expect(() => run.answer(1, { output: 1 })).toThrow(typedError('not_allowed'));
  for (const call of [2, -1, 0.5])
    expect(() => run.answer(call, { output: 1 })).toThrow(typedError('no_such_call'));
  await expect(run.request(pay(2, 'a'))).rejects.toThrow(typedError('key_reused'));
  expect(() => run.note({ action: 'x', key: 'a' })).toThrow(typedError('key_reused'));
  expect(await run.request(pay(1, 'a'))).toEqual({ call: 0, verdict: 'allow', answered: true });
  run.note({ role: '$holdfast:approval', action: '{"approved":true,"by":"me","call":0}' });
  expect(await recordedOps((await run.seal()).folder)).toHaveLength(2);
  expect(() => run.note({ action: 'late' })).toThrow(typedError('run_sealed'));
});

test('a kill at any byte, and a retry of everything, gives the root of an unbroken run', async () => {
  const approve = ({ arguments: { n } }) => ({ approved: n === 6, by: 'lead' });
  const agent = async (run) => {
    run.note({ action: 'go', key: 'n' });
    const verdicts = [];
    for (const [i, request] of [pay(6), { tool: 'rm', arguments: '/' }, pay(7), pay(1)].entries())
      verdicts.push((await run.request({ ...request, key: `${i}` })).verdict);
    run.observe({ tool: 'rm', arguments: '/', outcome: { output: 'gone' }, key: 'o' });
    run.answer(0, { output: 'paid' });
    expect(verdicts).toEqual(['allow', 'block', 'block', 'block']);
  };
  const whole = await start({ approve });
  await agent(whole);
  const journal = readFileSync(join(whole.folder, JOURNAL_FILE), 'latin1');
  const ends = [...journal.matchAll(/\n/g)].flatMap(({ index }) => [index, index + 1]).slice(1);
  const copies = ends.map((length) => killed(whole, length));
  const { root } = await whole.seal();
  expect(copies.length).toBeGreaterThan(30);
  for (const copy of copies) {
    const run = await open(copy, { approve });
    await agent(run);
    expect((await run.seal()).root).toBe(root);
  }
});

test('a run that is reopened after each event, from its summary or not, has the same root', async () => {
  const event = fc.tuple(
    fc.constantFrom('pay', 'pay', 'rm', 'answer', 'drop', 'note', 'observe'),
    fc.nat(8),
    fc.boolean(),
  );
  const apply = async (run, [kind, n]) => {
    const call = run.openCalls[n % run.openCalls.length];
    if (kind === 'pay' || kind === 'rm') return run.request({ tool: kind, arguments: { n }, key: kind + n });
    if (kind === 'note') return run.note({ action: `${n}`, key: kind + n });
    if (kind === 'observe') return run.observe({ tool: 'pay', arguments: n, outcome: { output: n } });
    if (call === undefined) return undefined;
    return kind === 'drop' ? run.drop(call) : run.answer(call, { output: n });
  };
  const settings = { policy, approve: 'agent', marks: 'later' };
  const property = fc.asyncProperty(fc.array(event, { minLength: 4, maxLength: 14 }), async (events) => {
    const [whole, first] = [await start(settings), await start({ ...settings, usesSummary: true })];
    await first.close();
    for (const given of events) {
      const run = await open(first.folder, { ...settings, usesSummary: given[2] || given[1] > 1 });
      expect(await apply(run, given)).toEqual(await apply(whole, given));
      await run.close();
    }
    const { root, folder } = await (await open(first.folder, settings)).seal();
    expect(root).toBe((await whole.seal()).root);
    expect(readdirSync(folder).filter((name) => name.startsWith(JOURNAL_FILE))).toEqual([]);
    expect(await recordedOps(folder)).toHaveLength(whole.calls);
  });
  await fc.assert(property, { seed: SEED, numRuns: 25 });
});

test('with a summary the earlier lines are not read, and one that is stale or torn is not used', async () => {
  const settings = { marks: 'later', usesSummary: true };
  const first = await start(settings);
  await first.request(pay(1));
  first.answer(0, { output: 'paid' });
  await first.close();
  const [journal, summary] = [JOURNAL_FILE, `${JOURNAL_FILE}.summary`].map((name) =>
    join(first.folder, name),
  );
  const stale = readFileSync(summary);

  const damaged = killed(first);
  writeFileSync(join(damaged, JOURNAL_FILE), readFileSync(journal, 'utf8').replace('"paid"', '?paid?'));
  const quick = await open(damaged, settings);
  expect(quick.calls).toBe(1);
  await expect(quick.seal()).rejects.toThrow(typedError('invalid_option'));

  const second = await open(first.folder, settings);
  await second.request(pay(2));
  await second.close();
  for (const text of [stale, '', 'null']) {
    writeFileSync(summary, text);
    const run = await open(first.folder, settings);
    expect((await run.request(pay(3))).verdict).toBe('block');
    await run.close();
  }
});

test("a result's key is known exactly when the result is recorded", async () => {
  const run = await start();
  await run.request(pay(1));
  run.answer(0, { output: 'paid' }, 'r');
  const { size } = statSync(join(run.folder, JOURNAL_FILE));
  const [whole, torn] = [await open(killed(run)), await open(killed(run, size - 1))];
  torn.drop(0);
  expect([run, whole, torn].map((each) => each.hasKey('r'))).toEqual([true, true, false]);
});

test("the agent's own ask gets an approval only from a result, and is never recorded as refused", async () => {
  const run = await start({ approve: 'agent', agent: 'coder' });
  expect(await run.request(pay(6))).toEqual({ call: 0, verdict: 'ask', reason: 'the rule', ruleId: 'big' });
  await run.request(pay(7));
  await run.close();
  const next = await open(run.folder);
  expect(next.findOpen({ tool: 'Pay', arguments: { n: 7 } })).toBe(1);
  expect(next.findOpen({ id: 'other' })).toBeUndefined();
  next.answer(0, { output: 'paid' });
  const { folder } = await next.seal({ abandoned: true });
  expect((await recordedOps(folder))[1].outcome.error.error_kind).toBe('drop');
  expect(textIn(folder, 'agent_trace.json').match(/\\"by\\":\\"coder\\"/g)).toHaveLength(1);
  expect(textIn(folder, 'meta.json')).toContain('holdfast:abandoned');
  expect(await checkPolicy(policy, folder)).toMatchObject({ differences: [], undecided: [{ call: 1 }] });
});

test('a call that waits for its approver takes no result, is not allowed by a stop, and is asked about again', async () => {
  const approve = vi.fn(() => latch().opened);
  const run = await start({ approve });
  const waiting = Promise.allSettled([run.request(pay(6, 'k')), run.request(pay(6, 'k'))]);
  expect(() => run.answer(0, { output: 1 })).toThrow(typedError('not_allowed'));
  await run.close();
  expect((await waiting).map(({ reason }) => reason.code)).toEqual(['run_sealed', 'run_sealed']);
  expect(approve).toHaveBeenCalledOnce();

  const unasked = await open(killed(run), { approve });
  expect(() => unasked.answer(0, { output: 1 })).toThrow(typedError('not_allowed'));
  expect(await recordedOps((await unasked.seal()).folder)).toMatchObject([{ disposition: 'blocked' }]);

  const again = await open(run.folder, { approve });
  const decision = again.request(pay(6, 'k'));
  await again.seal();
  expect(await decision).toMatchObject({ verdict: 'block', reason: expect.stringContaining('sealed') });
  expect(approve).toHaveBeenCalledTimes(2);
});

test('under another policy a run takes results, but no request', async () => {
  const run = await start();
  await run.request(pay(1, 'k'));
  const next = await open(killed(run), { policy: undefined });
  expect(next.isUnderPolicy).toBe(false);
  await expect(next.request({ tool: 'rm', arguments: '/' })).rejects.toThrow(typedError('policy_changed'));
  next.answer(0, { output: 'paid' });
  expect(await recordedOps((await next.seal()).folder)).toMatchObject([{ outcome: { output: 'paid' } }]);
});

test('an observed run says so in its root, and keeps the times that it is given', async () => {
  const roots = [];
  for (const observed of [true, false]) {
    const run = await start({ policy: undefined, observed });
    run.observe({
      tool: 't',
      arguments: 1,
      outcome: { output: 2 },
      role: 'assistant',
      started: 1000.5,
      ended: 1e20,
    });
    const { root, folder } = await run.seal();
    expect(JSON.parse(textIn(folder, 'run_details.json')).calls).toEqual([
      { call: 0, form: {}, started: '1970-01-01T00:00:01.000Z' },
    ]);
    expect(textIn(folder, 'meta.json').includes('holdfast:observed')).toBe(observed);
    roots.push(root);
  }
  expect(roots[0]).not.toBe(roots[1]);
});

test('"holdfast recover" reads its journal', async () => {
  const run = await start({ labels: { a: 'b' } });
  run.note({ action: 'go', key: 'n' });
  await run.request(pay(1, 'k'));
  const { folder, unfinished } = await recoverRun(killed(run), { log: false });
  expect(unfinished).toMatchObject([{ tool: 'Pay' }]);
  expect(JSON.parse(textIn(folder, 'agent_trace.json'))[0].action).toBe('go');
  expect(existsSync(join(folder, JOURNAL_FILE))).toBe(false);
});

test('under required marks an outage blocks a new call, but never turns an allowed one into a refusal', async () => {
  const mock = await startMockLog();
  const settings = { log: { trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 0 }, marks: 'require' };
  const run = await start(settings);
  expect((await run.request(pay(1, 'k'))).verdict).toBe('allow');
  await run.close();
  const next = await open(run.folder, settings);
  mock.intercept = () => problem(503, 'unavailable');
  await expect(next.request(pay(1, 'k'))).rejects.toThrow(typedError('marks_unchecked'));
  expect((await next.request(pay(2))).verdict).toBe('block');
  mock.intercept = (_request, honest) => honest();
  expect((await next.request(pay(1, 'k'))).verdict).toBe('allow');
  next.answer(0, { output: 'paid' });
  expect((await next.seal()).anchoring.status).toBe('anchored');
});

test('a journal that was cut short of its marks is refused', async () => {
  const mock = await startMockLog();
  const log = { trust: mock.trust, token: MOCK_TOKEN };
  const run = await start({ log });
  const before = killed(run);
  await run.request({ tool: 'rm', arguments: '/' });
  await run.close();
  await expect(open(before, { log })).rejects.toThrow(typedError('damaged_journal', 'cut short'));
});

test('a denial that a kill cut off from its refusal stays one under another policy', async () => {
  const run = await start({ approve: () => ({ approved: false, by: 'finance' }) });
  await run.request(pay(6, 'k'));
  const refusal = textIn(run.folder, JOURNAL_FILE).indexOf('{"disposition"');
  const next = await open(killed(run, refusal), { policy: undefined });
  expect(await next.request(pay(6, 'k'))).toMatchObject({ call: 0, verdict: 'block' });
  expect(await recordedOps((await next.seal()).folder)).toMatchObject([{ disposition: 'blocked' }]);
});

test('an approver is not asked about arguments that it would see only a part of', async () => {
  const approve = vi.fn(() => ({ approved: true, by: 'finance' }));
  const run = await start({ approve });
  const deep = JSON.parse('['.repeat(200) + ']'.repeat(200));
  expect(await run.request({ tool: 'pay', arguments: { n: 6, deep } })).toMatchObject({ verdict: 'block' });
  expect(approve).not.toHaveBeenCalled();
  const lookalikes = { n: 6, text: '__secret__', tag: { '$holdfast:skipped': 'depth' } };
  expect(await run.request({ tool: 'pay', arguments: lookalikes })).toMatchObject({ verdict: 'allow' });
});

test('open calls share a limit on memory, and give their part back however they end', async () => {
  const memory = { perRun: 250_000, total: 350_000, used: 0 };
  const large = (key) => ({ tool: 'read', arguments: 'x'.repeat(100_000), key });
  const refused = typedError('too_many_open_calls');
  const [one, other] = [await start({ memory }), await start({ memory })];
  await Promise.all([one.request(large('k')), one.request(large())]);
  await expect(one.request(large())).rejects.toThrow(refused);
  await other.request(large());
  await expect(other.request(large())).rejects.toThrow(refused);
  expect(await one.request(large('k'))).toEqual({ call: 0, verdict: 'allow' });
  one.answer(0, { output: 1 });
  expect(await other.request({ ...large(), tool: 'rm' })).toMatchObject({ call: 1, verdict: 'block' });
  expect(await other.request(large())).toEqual({ call: 2, verdict: 'allow' });

  await Promise.all([one.seal(), other.close()]);
  expect(memory.used).toBe(0);
  const again = await open(other.folder, { memory });
  await expect(again.request(large())).rejects.toThrow(refused);
});
