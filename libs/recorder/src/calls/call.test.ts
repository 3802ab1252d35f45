import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MOCK_TOKEN, problem, startMockLog } from '../../../../test/support/mock-log.js';
import { latch, newOut, policyFile, record } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { startRun } from '../public.js';

const caught = (promise) => promise.catch((error) => error);
const policy = policyFile('schema_version = 2\ndefault = "allow"', {
  tool_pattern: 'pay',
  when: 'args.cents > 100',
  verdict: 'ask',
});
const yes = () => ({ approved: true, by: 'on-call' });
const WAYS = [
  ['tool', (run, name, args, fn) => run.tool(name, async (given) => fn(given))(args)],
  ['call', (run, name, args, fn) => run.call(name, args, fn)],
];

async function withLog(marks) {
  const mock = await startMockLog();
  const options = { name: 'job', marks, log: { trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 0 } };
  return { mock, options, latestMark: () => mock.log.entry(mock.log.size - 1).events };
}

test("the approver sees an instance's password, a change of it blocks, and the record has neither", async () => {
  const args = new (class Login {
    cents = 500;
    password = 'first';
  })();
  const approve = vi.fn(() => ((args.password = 'second'), yes()));
  const { result, ops } = await record((run) => caught(run.tool('pay', async () => 'paid')(args)), {
    policy,
    approve,
  });
  expect(approve).toHaveBeenCalledWith(
    expect.objectContaining({ arguments: expect.objectContaining({ password: 'first' }) }),
  );
  expect(result).toEqual(typedError('blocked', 'changed'));
  expect(ops[0].request['$holdfast:instance'].data.password).toBe('__secret__');
});

describe.each(WAYS)('approvals, through %s', (_, call) => {
  const pay = (run, tool, args = { cents: 500 }) => caught(call(run, 'Pay', args, tool));

  test('the decision is a step before the tool runs, and a replay copies it', async () => {
    const approve = vi.fn(async () => ({ approved: true, by: 'on-call', note: 'checked' }));
    const agent = async (run) => [await pay(run, () => 'small', { cents: 1 }), await pay(run, () => 'large')];
    const { result, steps, folder, root } = await record(agent, { policy, approve });
    expect(result).toEqual(['small', 'large']);
    expect(approve.mock.calls).toEqual([
      [
        {
          tool: 'Pay',
          arguments: { cents: 500 },
          ruleId: 'r',
          reason: 'the rule',
          signal: expect.any(AbortSignal),
        },
      ],
    ]);
    expect(steps.map(({ role, action }) => `${role} ${action}`)).toEqual([
      'assistant ',
      '$holdfast:start {"arguments":{"cents":500},"call":1,"tool":"pay"}',
      '$holdfast:approval {"approved":true,"by":"on-call","call":1,"note":"checked"}',
      'assistant ',
    ]);
    expect(await record(agent, { replay: folder })).toMatchObject({ result, root });
  });

  test.each([
    ['there is no approver', undefined],
    ['approval was denied', () => ({ approved: false, by: 'on-call' })],
    ['the approver failed', () => Promise.reject(new Error('down'))],
    ['the approver failed', () => undefined],
    ['did not give', () => ({ approved: 'yes', by: 'on-call' })],
    ['did not give', () => ({ approved: true })],
    ['did not give', () => true],
  ])('the call is blocked when %s (%#)', async (words, approve) => {
    const tool = vi.fn();
    const { result, ops, folder, root } = await record((run) => pay(run, tool), { policy, approve });
    expect(result).toEqual(typedError('blocked', words));
    expect([ops[0].rule_id, tool.mock.calls]).toEqual(['r', []]);
    expect((await record((run) => pay(run, tool), { replay: folder })).root).toBe(root);
  });

  test('an approval is for exactly those arguments', async () => {
    const [args, tool] = [{ cents: 500 }, vi.fn()];
    const approve = () => ((args.cents = 50_000), yes());
    const { result } = await record((run) => pay(run, tool, args), { policy, approve });
    expect([result, tool.mock.calls]).toEqual([typedError('blocked', 'changed'), []]);
  });

  test('an approver cannot change what the tool gets', async () => {
    const approve = (asked) => ((asked.arguments.cents = 1), yes());
    expect((await record((run) => pay(run, ({ cents }) => cents), { policy, approve })).result).toBe(500);
  });

  test('a seal ends the wait, and a late approval runs nothing', async () => {
    const [asked, decided, tool] = [latch(), latch(), vi.fn()];
    const approve = ({ signal }) => (asked.open(signal), decided.opened);
    const run = await startRun({ out: newOut(), log: false, policy, approve });
    const paying = pay(run, tool);
    await run.seal({ graceMs: 0 });
    decided.open(yes());
    expect([await paying, (await asked.opened).aborted]).toEqual([typedError('blocked', 'sealed'), true]);
    expect(tool).not.toHaveBeenCalled();
  });

  test('with "require", the log has the request and the approval before the tool runs', async () => {
    const { options, latestMark } = await withLog('require');
    expect((await record((run) => pay(run, latestMark), { ...options, policy, approve: yes })).result).toBe(
      2,
    );
  });
});

test('a step with a call that may need approval is a note and its calls', async () => {
  const calls = [
    { name: 'pay', arguments: { cents: 500 }, dispatch: () => 'paid' },
    { name: 'mail', arguments: {}, dispatch: () => 'sent' },
  ];
  const agent = (run) => run.step({ thought: 'both', calls });
  const { result, steps, root, folder } = await record(agent, { policy, approve: yes });
  expect([result, steps[0]]).toMatchObject([
    [{ value: 'paid' }, { value: 'sent' }],
    { thought: 'both', tool_requests: [] },
  ]);
  expect(await record(agent, { replay: folder })).toMatchObject({ result, root });
});

test('an approver sees what the tool will get, though an earlier call of the step changed their object', async () => {
  const shared = { cents: 90_000 };
  const calls = [
    { name: 'format', arguments: shared, dispatch: (args) => (args.cents /= 100) },
    { name: 'pay', arguments: shared, dispatch: ({ cents }) => cents },
  ];
  const approve = vi.fn(yes);
  const { result } = await record((run) => run.step({ calls }), { policy, approve });
  expect([approve.mock.calls[0], result[1]]).toMatchObject([
    [{ arguments: { cents: 90_000 } }],
    { value: 90_000 },
  ]);
});

test('a replay does not give its approval to other arguments', async () => {
  const agent = (cents) => (run) => run.tool('pay', async () => 'paid')({ cents });
  const { folder } = await record(agent(500), { policy, approve: yes });
  const { steps } = await record(agent(50_000), { replay: folder });
  expect(steps.map(({ role }) => role)).not.toContain('$holdfast:approval');
});

describe('marks', () => {
  test.each(['wait', 'require'])(
    'with "%s", the log has each request before its tool runs',
    async (marks) => {
      const { options, latestMark } = await withLog(marks);
      const agent = async (run) => {
        const { opened, open } = latch();
        const slow = run.tool('slow', () => opened)();
        const mark = run.tool('mark', async () => latestMark());
        const seen = [await mark(), await run.tool('outer', () => mark())()];
        return (open(null), await slow, seen);
      };
      expect(await record(agent, options)).toMatchObject({
        result: [2, 6],
        anchoring: { status: 'anchored' },
      });
    },
  );

  test('a generator stays one if it is declared so, and otherwise there is a warning', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    async function* one() {
      yield 1;
    }
    await record(
      async (run) => {
        for await (const chunk of run.tool('declared', one)())
          expect([chunk, warn.mock.calls]).toEqual([1, []]);
        const hidden = run.tool('hidden', () => one());
        for (let i = 0; i < 2; i++)
          for await (const chunk of await Promise.resolve(hidden())) expect(chunk).toBe(1);
      },
      (await withLog('require')).options,
    );
    expect(warn.mock.calls).toEqual([[expect.stringContaining('"hidden"'), { code: 'HOLDFAST_GENERATOR' }]]);
  });

  test('an open call holds back no mark', async () => {
    const { options, latestMark } = await withLog('background');
    await record(async (run) => {
      const { opened, open } = latch();
      void run.tool('slow', () => opened)();
      await run.tool('quick', async () => 1)();
      await vi.waitFor(() => expect(latestMark()).toBe(4), 10_000);
      open(null);
    }, options);
  });

  test.each(WAYS.flatMap((first) => WAYS.map((further) => [first[0], further[0], first[1], further[1]])))(
    'with a %s pending and the log stopped, "require" runs no further %s',
    async (_, __, pend, call) => {
      const { mock, options } = await withLog('require');
      const tool = vi.fn();
      const { result } = await record(async (run) => {
        const [running, ending] = [latch(), latch()];
        void pend(run, 'slow', {}, () => (running.open(null), ending.opened));
        await running.opened;
        const { intercept } = mock;
        mock.intercept = () => problem(503, 'database_unavailable');
        const refusals = await Promise.all(
          Array.from({ length: 50 }, (_, n) => caught(call(run, 't', n, tool))),
        );
        mock.intercept = intercept;
        return (ending.open(null), refusals);
      }, options);
      expect(tool).not.toHaveBeenCalled();
      expect(result).toEqual(Array(50).fill(typedError('blocked', 'mark')));
    },
  );

  test('a tool inside an open run.call cannot be marked, so "require" refuses it', async () => {
    const { options } = await withLog('require');
    const tool = vi.fn(async () => 1);
    const { result } = await record(
      (run) => run.call('outer', {}, () => run.tool('t', tool)().catch(String)),
      options,
    );
    expect([result, tool.mock.calls]).toEqual([expect.stringContaining('holds back the mark'), []]);
  });

  test('beside an open run.call, it waits until that has ended', async () => {
    const { options, latestMark } = await withLog('require');
    const agent = (run) =>
      Promise.all([run.call('first', {}, () => 0), run.tool('second', async () => latestMark())()]);
    expect((await record(agent, options)).result).toEqual([0, 3]);
  });
});
