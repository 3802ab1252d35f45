import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { testDatabaseUrl } from '../../../../test/support/test-database.js';
import { newLog, startInstance } from '../../../../test/support/write-path.js';

/** The log's rules over a plain list. Gives a claim's outcome, its entry's index, and that entry's `previous`. */
function place(entries, claim) {
  const ofRun = entries.filter(({ run }) => run === claim.run);
  const occupant = ofRun.find(({ events }) => events === claim.events);
  const seal = ofRun.find(({ events }) => events === undefined);
  if (occupant)
    return [occupant.root === claim.root ? 'repeat' : 'conflict', occupant.index, occupant.previous];
  if (seal) return ['run_sealed', seal.index, seal.previous];
  const previous = ofRun.at(-1)?.index;
  entries.push({ ...claim, index: entries.length, previous });
  return ['appended', entries.length - 1, previous];
}

it.for([1, 3])(
  'keeps the rules whatever %i instances remember, also when they have just started',
  async (count) => {
    // Each batch comes long after the last, so that every one begins with a guess.
    let now = performance.now();
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
    onTestFinished(() => clock.mockRestore());

    const log = await newLog(await testDatabaseUrl());
    const instances = await Promise.all(Array.from({ length: count }, () => startInstance(log)));
    const entries = [];
    const claim = fc.record({
      run: fc.nat(3),
      events: fc.option(fc.nat(11), { nil: undefined, freq: 6 }),
      root: fc.constantFrom('a', 'a', 'a', 'b').map((digit) => digit.repeat(64)),
    });
    const step = fc.record({
      at: fc.nat(count - 1),
      age: fc.nat(19),
      claims: fc.array(claim, { minLength: 1, maxLength: 3 }),
    });

    for (const [turn, { at, age, claims }] of fc.sample(step, { seed: count, numRuns: 300 }).entries()) {
      now += 2000;
      if (age === 0) instances[at] = await startInstance(log, instances[at].files);
      const named = claims.map((each) => ({ ...each, run: `run/${each.run + Math.floor(turn / 4)}` }));
      const placed = (await instances[at].submit(...named)).map((placement) => {
        const { index, entry } = placement.original ?? placement;
        return [placement.outcome, index, entry.previous];
      });
      expect(placed).toEqual(named.map((each) => place(entries, each)));
    }
    expect(entries.filter(({ previous }) => previous !== undefined).length).toBeGreaterThan(100);
  },
);

it('repeats an old mark that follows its run’s seal in one batch', async () => {
  const instance = await startInstance(await newLog(await testDatabaseUrl()));
  await instance.submit({ run: 'run', events: 1 });
  const placed = await instance.submit({ run: 'run' }, { run: 'run', events: 1 });
  expect(placed.map(({ outcome }) => outcome)).toEqual(['appended', 'repeat']);
});
