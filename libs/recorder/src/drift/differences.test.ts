import fc from 'fast-check';
import { expect, it } from 'vitest';
import { agentMeta, opEvent, pairStepsWithOps, stepEvent } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { approval, BLOCKED, end, ok, scriptedRecords, start } from '../../../../test/support/scripted-run.js';
import { Budget } from './align.js';
import { differencesBetween } from './differences.js';

function runOf(script) {
  const { steps, ops } = scriptedRecords(script);
  return { meta: agentMeta(), steps: pairStepsWithOps(steps, ops), traceEvents: [] };
}

const compare = (a, b, budget?) =>
  [...differencesBetween(runOf(a), runOf(b), budget)].map(({ kind, path }) => `${kind} ${path}`);

/** Calls one after another, each a tool and its argument. Those whose index `started` picks have a start step. */
const inTurn = (calls, started = (_call) => false) =>
  calls.flatMap(([tool, args], call) => [
    ...(started(call) ? [start(call, tool, args)] : []),
    end(call, tool, args),
  ]);

const within = (call, step) => ({ ...step, role: `assistant within call ${call}` });
const check = <T>(property: fc.IProperty<T>) => fc.assert(property, { seed: SEED, numRuns: 200 });

// Few tools and arguments, so that calls repeat.
const call = fc.tuple(fc.constantFrom('a', 'b'), fc.nat(2));
const calls = fc.array(call, { minLength: 1, maxLength: 12 });
const timing = fc.func(fc.boolean());

it('shows one added or removed call as one difference, whichever calls have start steps', () => {
  check(
    fc.property(calls, call, fc.nat(), timing, timing, (list, extra, at, early, late) => {
      const [a, b] = [inTurn(list, early), inTurn(list.toSpliced(at % (list.length + 1), 0, extra), late)];
      const tool = `"${extra[0]}"`;
      expect([...differencesBetween(runOf(a), runOf(b))]).toMatchObject([
        { kind: 'request', before: null, after: tool },
      ]);
      expect([...differencesBetween(runOf(b), runOf(a))]).toMatchObject([
        { kind: 'request', before: tool, after: null },
      ]);
    }),
  );
});

it('shows one added call as one difference among repeated calls that run in parallel', () => {
  const timed = fc.record({ tool: fc.constantFrom('a', 'b'), begins: fc.nat(4), takes: fc.nat(3) });
  const atOnce = (list) =>
    list
      .toSorted((x, y) => x.begins - y.begins)
      .flatMap(({ tool, begins, takes }, i) => [
        { time: begins, step: start(i, tool) },
        { time: begins + takes + 0.5, step: end(i, tool) },
      ])
      .sort((x, y) => x.time - y.time)
      .map(({ step }) => step);
  check(
    fc.property(fc.array(timed, { minLength: 1 }), timed, fc.nat(), (list, extra, at) => {
      const [a, b] = [atOnce(list), atOnce(list.toSpliced(at % (list.length + 1), 0, extra))];
      expect([compare(a, b), compare(b, a)]).toEqual([['request tool'], ['request tool']]);
    }),
  );
});

it('still shows another order of ending beside an added call', () => {
  const begun = [start(0, 'a'), start(1, 'b')];
  expect(
    compare([...begun, end(1, 'b'), end(0, 'a')], [...begun, end(0, 'a'), end(1, 'b'), end(2, 'a')]),
  ).toEqual(['request tool', 'order ended']);
});

it('shows a changed argument as one changed call', () => {
  check(
    fc.property(calls, fc.nat(), fc.nat(2), timing, (list, place, by, started) => {
      const at = place % list.length;
      const changed = list.with(at, [list[at][0], list[at][1] + by + 1]);
      expect(compare(inTurn(list), inTurn(changed, started))).toEqual(['request arguments']);
    }),
  );
});

it('does not slide along repeated calls', () => {
  const [a, b] = [
    [1, 1, 1, 1, 1],
    [1, 2, 1, 2, 1],
  ].map((list) => inTurn(list.map((n) => ['poll', n])));
  expect(compare(a, b)).toEqual(['request arguments', 'request arguments']);
});

it('tells an added call from a changed one beside it', () => {
  const a = inTurn([
    ['get', 1],
    ['pay', 1],
    ['mail', 1],
  ]);
  const b = inTurn([
    ['get', 1],
    ['check', 1],
    ['pay', 2],
    ['mail', 1],
  ]);
  expect(compare(a, b)).toEqual(['request tool', 'request arguments']);
});

it('aligns the calls within a step', () => {
  const step = (...tools) => [{ ops: tools.flatMap((tool, index) => end(index, tool).ops) }];
  expect(compare(step('a', 'b', 'c'), step('x', 'a', 'b', 'c'))).toEqual(['request tool']);
  expect(compare(step('a', 'b', 'c'), step('c', 'a', 'b'))).toEqual(['order position']);
});

it('follows a nested call when the index of its parent shifts, and shows another parent', () => {
  const nested = (at) => [start(at, 'outer'), within(at, end(at + 1, 'inner')), end(at, 'outer')];
  expect(compare(nested(0), [end(0, 'first'), ...nested(1)])).toEqual(['request tool']);
  const under = (parent) => [end(0, 'a'), end(1, 'b'), within(parent, end(2, 'inner'))];
  expect(compare(under(0), under(1))).toEqual(['step role']);
});

it('shows an added note, and a changed one', () => {
  const note = (thought) => ({ role: 'user', thought });
  expect(compare([end(0)], [note('Hello'), end(0)])).toEqual(['step step']);
  expect(compare([note('Hello'), end(0)], [note('Hi'), end(0)])).toEqual(['thought thought']);
});

it('reports once that parallel calls ended in another order', () => {
  const indexes = [0, 1, 2, 3, 4];
  const ending = (order) => [
    ...indexes.map((i) => start(i, 'get', i)),
    ...order.map((i) => end(i, 'get', i)),
  ];
  check(
    fc.property(fc.shuffledSubarray(indexes, { minLength: 5 }), (order) => {
      expect(compare(ending(indexes), ending(order))).toEqual(
        order.join() === indexes.join() ? [] : ['order ended'],
      );
    }),
  );
});

it('follows two branches whose later calls changed places, and puts a real change first', () => {
  const branches = (x, y, args) => [
    start(0, 'a'),
    start(1, 'b'),
    end(x === 'a' ? 0 : 1, x),
    start(2, `${x}2`, args[x]),
    end(y === 'a' ? 0 : 1, y),
    start(3, `${y}2`, args[y]),
    end(2, `${x}2`, args[x]),
    end(3, `${y}2`, args[y]),
  ];
  const first = branches('a', 'b', { a: 1, b: 1 });
  expect(compare(first, branches('b', 'a', { a: 1, b: 1 }))).toEqual(['order ended']);
  expect(compare(first, branches('b', 'a', { a: 2, b: 1 }))).toEqual(['request arguments', 'order ended']);
});

it('does not put down to timing what the agent did in another order', () => {
  const [look, pay] = [
    ['check', 1],
    ['pay', 1],
  ];
  expect(
    compare(
      inTurn([look, pay], () => true),
      inTurn([pay, look], () => true),
    ),
  ).toEqual(['order position']);
});

it('shows a changed approval', () => {
  const asked = (approved, more?) => [
    start(0),
    approval(0, approved, more),
    end(0, 'pay', {}, approved ? ok(1) : BLOCKED),
  ];
  expect(compare(asked(true), asked(true, { by: 'night-shift' }))).toEqual(['approval approval.by']);
  expect(compare(asked(true), asked(true, { note: '' }))).toEqual(['approval approval.note']);
  expect(compare(asked(true), asked(false))).toEqual(['approval approval.approved', 'refusal refusal']);
});

it('finds a difference exactly where the chains differ, even in runs that no recorder writes', () => {
  const [index, tool] = [fc.nat(2), fc.constantFrom('a', 'b')];
  const piece = fc.oneof(
    fc.tuple(index, tool).map(([i, name]) => start(i, name)),
    fc.tuple(index, fc.boolean()).map(([i, approved]) => approval(i, approved)),
    fc.record({
      tool,
      role: fc.constantFrom(
        'assistant',
        'assistant within call 0',
        'assistant within call 1',
        'assistant within a',
      ),
      is_final: fc.boolean(),
    }),
    fc.constant({}),
  );
  const numbered = (pieces) => {
    let next = 0;
    return pieces.map(({ tool, ...step }) => (tool ? { ...end(next++, tool), ...step } : step));
  };
  const chain = (script) =>
    runOf(script)
      .steps.flatMap(({ step, ops }) => [stepEvent(step), ...ops.map(opEvent)])
      .join();
  check(
    fc.property(
      fc.array(piece, { maxLength: 7 }),
      fc.nat(6),
      fc.nat(1),
      fc.array(piece, { maxLength: 1 }),
      (pieces, at, removed, added) => {
        const [a, b] = [numbered(pieces), numbered(pieces.toSpliced(at, removed, ...added))];
        expect(compare(a, b).length === 0).toBe(chain(a) === chain(b));
      },
    ),
  );
});

it('spends none of its budget on calls that only one run makes', () => {
  const [a, b] = [0, 1].map((side) =>
    inTurn(Array.from({ length: 100 }, (_, i) => [i % 2 ? `only${side}` : 'both', i])),
  );
  const budget = Object.assign(new Budget(), { edits: 0 });
  expect(compare(a, b, budget)).toEqual(Array(50).fill('request tool'));
  expect(budget.exhausted).toBe(false);
});

it('gives up the search past its budget, and still reports the drift', () => {
  const list = Array.from({ length: 20 }, (_, i) => ['get', i]);
  const budget = Object.assign(new Budget(), { edits: 10 });
  expect(compare(inTurn(list), inTurn(list.toReversed()), budget)).toHaveLength(20);
  expect(budget.exhausted).toBe(true);
});
