import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEED } from '../../../test/support/fuzz.js';
import { record } from '../../../test/support/recorded-run.js';
import { ToolError } from './errors.js';

const anything = fc.anything({
  stringUnit: fc.oneof(
    fc.constantFrom('\0', '\uD800', '"', '$holdfast:'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  ),
  maxDepth: 3,
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withSparseArray: true,
  withTypedArray: true,
});
const plain = fc.anything({ stringUnit: 'binary', maxDepth: 2, withBigInt: true });

test('whatever a tool returns comes back equal, live and on replay, or is refused by name', async () => {
  const odd = [
    () => 1,
    Symbol('s'),
    new Error('e'),
    /x/,
    new URL('http://a.test'),
    Buffer.from('b'),
    -0,
    2n ** 64n - 1n,
  ];
  const values = [...odd, ...fc.sample(fc.oneof(anything, plain), { seed: SEED, numRuns: 1500 })];
  const agent = (run) => Promise.allSettled(values.map((value, i) => run.call('t', i, () => value)));
  const live = await record(agent);
  const replay = await record(agent, { replay: live.folder });
  expect(replay.root).toBe(live.root);

  for (const { result } of [live, replay]) {
    const refusals = result.filter(({ status }) => status === 'rejected').map(({ reason }) => reason);
    const isClear = (error) =>
      error instanceof ToolError && /cannot be recorded: output.*; \w/s.test(error.message);
    expect(refusals.filter((error) => !isClear(error))).toEqual([]);
    expect(refusals.length).toBeGreaterThan(50);
    expect(refusals.length).toBeLessThan(values.length / 2);
    const kept = (_, i) => result[i].status === 'fulfilled';
    expect(result.filter(kept).map(({ value }) => value)).toStrictEqual(values.filter(kept));
  }
});

const text = fc.string({ unit: 'binary' });
const FIELDS = {
  seed: fc.bigInt(0n, 2n ** 64n - 1n),
  threshold: text,
  number: fc.nat(),
  role: text,
  thought: text,
  action: text,
  final: fc.boolean(),
  // The root takes a tool's name in lower case.
  tool: text.map((name) => name.toLowerCase()),
  args: plain,
  output: plain,
  error: text,
};

async function rootOf({ seed, threshold, tool, args, output, error, ...step }) {
  const calls = [
    { name: tool, arguments: args, dispatch: () => output },
    { name: 'failing', arguments: null, dispatch: () => Promise.reject(new Error(error)) },
  ];
  return (
    await record((run) => run.step({ ...step, calls }), { seed, witnessed: { pass_threshold: threshold } })
  ).root;
}

test.each(Object.keys(FIELDS))("an edit to a run's %s changes its root", async (field) => {
  const property = fc.asyncProperty(fc.record(FIELDS), FIELDS[field], async (run, edit) => {
    fc.pre(!isDeepStrictEqual(run[field], edit));
    expect(await rootOf({ ...run, [field]: edit })).not.toBe(await rootOf(run));
  });
  await fc.assert(property, { seed: SEED, numRuns: 8 });
});
