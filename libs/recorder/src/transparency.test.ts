// For any agent that is built from these parts: recording changes nothing, a replay has the same root, and a crash
// loses nothing that the agent was given.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalJson, parseStrictJson } from '#bundle';
import { SEED } from '../../../test/support/fuzz.js';
import { recordedOps } from '../../../test/support/recorded-ops.js';
import { newOut, record } from '../../../test/support/recorded-run.js';
import { recoverRun } from './recover.js';
import { describeValue } from './values/describe.js';

class Receipt {
  constructor(data) {
    Object.assign(this, { z: data, a: 1 });
  }
}

function cyclic(data) {
  const node = { data, list: [] };
  node.list.push(node);
  return node;
}

const data = fc.anything({
  stringUnit: fc.oneof(
    fc.constantFrom('\0', '\uD800', '"', '$holdfast:'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  ),
  maxDepth: 2,
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withNullPrototype: true,
  withSet: true,
  withSparseArray: true,
  withTypedArray: true,
});
const value = fc.oneof(
  data,
  data.map((inner) => new Receipt(inner)),
  data.map(cyclic),
  data.map((cause) => Object.assign(new TypeError('failed', { cause }), { code: 'E_ODD' })),
  data.map((inner) => new AggregateError([new Error('one'), inner], 'several')),
  fc.string().map((message) => new Error(message)),
  fc.constantFrom(() => 1, Symbol('s'), /x/g, new URL('https://example.com/a'), Buffer.from('b')),
);

/** `turns` is how many turns of the event loop pass before each chunk, and before the end. */
const plannedCall = fc.record({
  name: fc.constantFrom('a', 'b', 'B.c'),
  kind: fc.constantFrom('async', 'async', 'sync', 'async generator', 'generator'),
  turns: fc.nat(4),
  chunks: fc.array(value, { maxLength: 3 }),
  reads: fc.integer({ min: 1, max: 5 }),
  throws: fc.boolean(),
  value,
  nests: fc.boolean(),
  notes: fc.boolean(),
});
const branches = fc.array(fc.array(plannedCall, { minLength: 1, maxLength: 3 }), {
  minLength: 1,
  maxLength: 4,
});
/**
 * Where branches share what they have seen, each answer comes in a turn of its own, as one from a socket or a timer
 * does. Within one turn, the order depends on how many promises lie in between, which any wrapper changes.
 */
const plans = fc.tuple(branches, fc.boolean()).map(([all, shares]) => ({
  shares,
  branches: all.map((calls) => calls.map((call) => ({ ...call, turns: call.turns + Number(shares) }))),
}));

function toolFor({ kind, turns, chunks, throws, value: last, nests }, run) {
  const end = () => {
    if (nests) run.tool('inner', () => 0)();
    if (throws) throw last;
    return last;
  };
  const pause = async () => {
    for (let i = 0; i < turns; i++) await nextTurn();
  };
  return {
    sync: end,
    async: async () => (await pause(), end()),
    *generator() {
      yield* chunks;
      return end();
    },
    async *'async generator'() {
      for (const chunk of chunks) yield (await pause(), chunk);
      return (await pause(), end());
    },
  }[kind];
}

/**
 * Branches run side by side. Each call is given the latest thing that its branch, or any, has had, so the root depends on how
 * they interleave, and on whether a replayed value is recorded as the live one was.
 */
const agentFor =
  (plan, { tool = toolFor, onGiven = () => {} } = {}) =>
  async (run) => {
    const shared = [];
    const views = await Promise.all(
      plan.branches.map(async (calls, branch) => {
        const seen = plan.shares ? shared : [];
        const take = (what, given) => (seen.push([what, given]), onGiven(given, what));
        for (const call of calls) {
          try {
            const result = run.tool(call.name, tool(call, run))({ latest: seen.at(-1)?.[1] });
            if (call.kind.endsWith('generator')) {
              for (let read = 1, done = false; !done; read++) {
                let pulled = read > call.reads ? result.return(undefined) : result.next();
                if (call.kind !== 'generator') pulled = await pulled;
                done = pulled.done;
                take(`${branch} ${done ? 'returned' : 'yielded'}`, pulled.value);
              }
            } else take(`${branch} returned`, call.kind === 'sync' ? result : await result);
          } catch (error) {
            take(`${branch} threw`, error);
          }
          if (call.notes) run.note({ thought: `after ${seen.length}` });
        }
        return seen;
      }),
    );
    return plan.shares ? shared : views.flat();
  };

const UNRECORDED = { tool: (_, fn) => fn, note: () => {} };
const switchedOff = () => () => expect.unreachable('a tool ran on replay');
const described = (seen) => seen.map(([what, given]) => [what, canonicalJson(describeValue(given))]);

test('the caller sees what it would have seen, the bundle verifies, and the replay has its root', async () => {
  const property = fc.asyncProperty(plans, async (plan) => {
    const unrecorded = await agentFor(plan)(UNRECORDED);
    const live = await record(agentFor(plan));
    expect(live.result.map(([what]) => what)).toEqual(unrecorded.map(([what]) => what));
    live.result.forEach(([, given], i) => expect(Object.is(given, unrecorded[i][1])).toBe(true));

    const replay = await record(agentFor(plan, { tool: switchedOff }), { replay: live.folder });
    expect(replay.root).toBe(live.root);
    expect(described(replay.result)).toEqual(described(live.result));
  });
  await fc.assert(property, { seed: SEED, numRuns: 60 });
});

test('killed at any point, a run is recovered with every result that the agent was given', async () => {
  const property = fc.asyncProperty(
    plans,
    fc.double({ min: 0, max: 1, noNaN: true }),
    async (plan, point) => {
      const out = newOut();
      const journal = () => readFileSync(join(out, 'journal.jsonl'));
      const given = [];
      const onGiven = (result, what) => given.push({ result, what, written: journal().length });
      const agent = agentFor(plan, { onGiven });
      const { result: whole } = await record(async (run) => (await agent(run), journal()), { out });

      // A process that is killed leaves a prefix of its journal: at any byte, or just as a result is handed over.
      const first = whole.indexOf('\n') + 1;
      const anywhere = first + Math.floor(point * (whole.length - first));
      for (const length of [anywhere, given[Math.floor(point * (given.length - 1))].written]) {
        const folder = newOut();
        mkdirSync(folder);
        writeFileSync(join(folder, 'journal.jsonl'), whole.subarray(0, length));
        await recoverRun(folder, { log: false });
        const kept = (await recordedOps(folder)).flatMap(resultsIn);
        for (const { result, what } of given.filter(({ written }) => written <= length)) {
          const wanted = what.endsWith('threw') && isPlainError(result) ? result.message : result;
          expect(kept).toContain(canonicalJson(describeValue(wanted)));
          kept.splice(kept.indexOf(canonicalJson(describeValue(wanted))), 1);
        }
      }
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 25 });
});

const isPlainError = (thrown) => thrown?.constructor === Error && !thrown.message.startsWith('$holdfast:');

/** Each value that an op says its caller got. */
function resultsIn({ outcome: { output, error } }) {
  const stream = output?.['$holdfast:stream'];
  const failure = error?.message.startsWith('$holdfast:failure:') && parseStrictJson(error.message.slice(18));
  let results = [error ? error.message : output];
  if (stream) results = [...stream.chunks, 'returned' in stream ? stream.returned : describeValue(undefined)];
  if (failure) results = [...(failure.chunks ?? []), ...('thrown' in failure ? [failure.thrown] : [])];
  if (failure?.thrown?.['$holdfast:error']?.class === 'Error')
    results.push(failure.thrown['$holdfast:error'].message);
  return results.map((result) => canonicalJson(result));
}
