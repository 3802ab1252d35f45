import { expect, it } from 'vitest';
import { slotOf } from '#anchor';
import { Batch } from './batch.js';

const [A, B] = ['a', 'b'].map((digit) => digit.repeat(64));
const RECORDERS = { ci: { id: 1, name: 'ci' }, other: { id: 2, name: 'other' } };

const claim = (members) => ({ recorder: 'ci', run: 'deploy', root: A, ...members });
const stored = (index, members) => ({ index, entry: { time: 1, ...claim(members) } });

function place(claims, { related = [], allowance = Infinity } = {}) {
  const submissions = claims
    .map(claim)
    .map((each) => ({ recorder: RECORDERS[each.recorder], claim: each, slot: slotOf(each) }));
  return new Batch(submissions, { firstIndex: 10, lastTime: 1, now: 5, related, allowance: () => allowance });
}

const outcomes = ({ placements }) =>
  placements.map(({ outcome, index, original }) => `${outcome} ${original?.index ?? index ?? ''}`.trim());

it('lets the first in a batch win its slot', () => {
  expect(outcomes(place([{}, {}, { root: B }, { manifest: B }, { recorder: 'other', root: B }]))).toEqual([
    'appended 10',
    'repeat 10',
    'conflict 10',
    'conflict 10',
    'appended 11',
  ]);
});

it('gives a seal with no run a slot by its root and manifest', () => {
  const claims = [{}, { manifest: B }, { root: B }, {}].map((each) => ({ ...each, run: undefined }));
  expect(outcomes(place(claims))).toEqual(['appended 10', 'appended 11', 'appended 12', 'repeat 10']);
});

it('chains a run from its latest mark by index, in whatever order those were read', () => {
  const related = [stored(7, { events: 1 }), stored(0, { events: 9 })];
  const { entries } = place([{ events: 2 }, { run: 'another' }, { recorder: 'other' }, {}], { related });
  expect(entries.map(({ entry }) => entry.previous)).toEqual([7, undefined, undefined, 10]);
  expect(place([{}], { related: [related[1]] }).entries[0].entry.previous).toBe(0);
});

it('refuses a new mark for a sealed run, but repeats an old one', () => {
  const related = [stored(3, { events: 1 })];
  expect(outcomes(place([{}, { events: 2 }, { events: 1 }], { related }))).toEqual([
    'appended 10',
    'run_sealed 10',
    'repeat 3',
  ]);
});

it("spends a recorder's allowance on new entries alone, and leaves no gap for one that is over it", () => {
  const claims = [{}, { root: B }, { run: 'one' }, { run: 'two' }, { run: 'one' }, { recorder: 'other' }];
  expect(outcomes(place(claims, { related: [stored(3)], allowance: 1 }))).toEqual([
    'repeat 3',
    'conflict 3',
    'appended 10',
    'rate_limited',
    'repeat 10',
    'appended 11',
  ]);
});

it('dates no entry before the last one', () => {
  const submissions = [{ recorder: RECORDERS.ci, claim: claim({}), slot: 'free' }];
  const timeAt = (now) =>
    new Batch(submissions, { firstIndex: 1, lastTime: 7, now, related: [], allowance: () => 1 }).entries[0]
      .entry.time;
  expect([6, 7, 8].map(timeAt)).toEqual([7, 7, 8]);
});
