import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { latch, newOut, record } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { startRun } from '../public.js';

/** An agent whose tools answer with their name and arguments, after as many milliseconds as they are told. */
const withTools = (agent) => (run) =>
  agent(
    (name, ms = 0, args = {}) =>
      run.tool(name, async (given) => sleep(ms, `${name} ${JSON.stringify(given)}`))(args),
    run,
  );

async function expectFaithful(agent) {
  const live = await record(agent);
  const { result, replay } = await record(agent, { replay: live.folder });
  expect({ result, replay }).toEqual({ result: live.result, replay: { faithful: true, issues: [] } });
  return result;
}

test('each branch gets its own answers, whichever ended first', async () => {
  const agent = withTools((call) =>
    Promise.all([call('a', 40).then(() => call('next', 0, 'a')), call('b').then(() => call('next', 0, 'b'))]),
  );
  expect(await expectFaithful(agent)).toEqual(['next "a"', 'next "b"']);
});

test('a race has the same winner, however long the way from each call to it', async () => {
  const agent = withTools(async (call) => {
    const { opened, open } = latch();
    const winner = await Promise.race([
      call('slow', 50).finally(open),
      call('quick').then(String).then(String).then(String),
    ]);
    return (await opened, call('report', 0, winner));
  });
  expect(await expectFaithful(agent)).toContain('quick');
});

test('an answer waits for what the agent did before it, even after a pause', async () => {
  const agent = withTools(async (call, run) => {
    const { opened, open } = latch();
    let state = 'pending';
    const slow = run
      .tool('slow', () => opened)()
      .then(() => (state = 'done'));
    await sleep(30);
    run.note({ thought: state });
    open(null);
    return slow;
  });
  expect(await expectFaithful(agent)).toBe('done');
});

test('members come back in their order, so the next prompt is the same', async () => {
  const agent = async (run) => {
    const rows = await run.tool('find', async () => [{ z: 1, a: { y: 2, b: 3 } }])();
    return run.tool('ask', async (prompt) => prompt)(JSON.stringify(rows));
  };
  expect(await expectFaithful(agent)).toBe('[{"z":1,"a":{"y":2,"b":3}}]');
});

test('a call that had no answer by the seal gets none', async () => {
  const play = async (options) => {
    const run = await startRun({ out: newOut(), log: false, ...options });
    let settled = false;
    void run
      .tool('stuck', () => latch().opened)()
      .finally(() => (settled = true));
    await run.tool('quick', async () => 1)();
    await sleep(10);
    return { ...(await run.seal({ graceMs: 0 })), settled };
  };
  expect(await play({ replay: (await play()).folder })).toMatchObject({
    replay: { faithful: true },
    settled: false,
  });
});

test('run.tool replays what run.call recorded, and the other way round', async () => {
  const viaCall = (run) => Promise.all([1, 2].map((n) => run.call('t', n, () => n)));
  const viaTool = (run) => Promise.all([1, 2].map((n) => run.tool('t', async () => n)(n)));
  for (const [first, second] of [
    [viaCall, viaTool],
    [viaTool, viaCall],
  ]) {
    const { folder, root } = await record(first);
    expect(await record(second, { replay: folder })).toMatchObject({ root, result: [1, 2] });
  }
});

test('a replay says which answers are only near the live ones', async () => {
  class Receipt {
    id = 7;
  }
  const agent = async (run) => [
    await run.tool('exact', async () => 1)(),
    await run.tool('near', async () => new Receipt())(),
  ];
  const { result, replay } = await record(agent, { replay: (await record(agent)).folder });
  expect([result[1].id, replay]).toEqual([7, { faithful: true, issues: [], inexact: [1] }]);
});

const { folder: parallel } = await record(
  withTools((call) => Promise.all([call('a', 30), call('b', 0), call('c', 15)])),
);

test.each([
  ['leaves a call out', (call) => Promise.all([call('a'), call('c')]), ['a {}', 'c {}']],
  [
    'waits where it did not',
    async (call) => [await call('a'), await call('b'), await call('c')],
    ['a {}', 'b {}', 'c {}'],
  ],
  [
    'asks otherwise',
    (call) => Promise.all([call('a', 0, 1), call('b'), call('c')]),
    ['a {}', 'b {}', 'c {}'],
  ],
  [
    'calls a new tool',
    (call) => Promise.all([call('c'), call('d').catch((error) => error)]),
    ['c {}', typedError('tool_error', 'no further call')],
  ],
])('an agent that %s does not hang, and its replay is not faithful', async (_, agent, result) => {
  expect(await record(withTools(agent), { replay: parallel })).toMatchObject({
    result,
    replay: { faithful: false },
  });
});
