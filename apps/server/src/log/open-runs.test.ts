import { expect, it } from 'vitest';
import { runSlot } from '#anchor';
import { MAX_OPEN_RUNS, OpenRuns } from './open-runs.js';

const stored = (index, run, members) => ({ index, entry: { recorder: 'ci', run, ...members } });

it('knows the latest mark of a run until its seal', () => {
  const runs = new OpenRuns();
  runs.add([stored(0, 'a', { events: 9 }), stored(1, 'b', { events: 0 }), stored(2, 'a', { events: 1 })]);
  runs.add([stored(3, 'b', { previous: 1 })]);
  expect(['a', 'b'].map((run) => runs.latestMark(runSlot('ci', run)))).toEqual([2, undefined]);
  expect(runs.latestMark(runSlot('other', 'a'))).toBeUndefined();
});

it('forgets the run that has been quiet for longest', () => {
  const runs = new OpenRuns();
  runs.add(
    Array.from({ length: MAX_OPEN_RUNS + 1 }, (_, index) => stored(index, `run/${index}`, { events: 0 })),
  );
  expect([0, 1].map((index) => runs.latestMark(runSlot('ci', `run/${index}`)))).toEqual([undefined, 1]);
});
