import { expect, it } from 'vitest';
import { sampleIndexes } from './samples.js';

it.each([1, 33, 129, 1024, 1025, 10_000_000, 2 ** 53 - 1])(
  'samples a log of %d from end to end, in at most 33',
  (size) => {
    const indexes = sampleIndexes(size);
    expect([indexes[0], indexes.at(-1)]).toEqual([0, size - 1]);
    expect(indexes).toEqual([...new Set(indexes)].sort((a, b) => a - b));
    expect(indexes.length).toBeLessThanOrEqual(33);
    expect(indexes.length).toBeGreaterThanOrEqual(Math.min(size, 17));
  },
);

it('keeps its samples as the log grows', () => {
  const known = sampleIndexes(10_000_000);
  expect(sampleIndexes(10_001_000).filter((index) => !known.includes(index))).toEqual([10_000_999]);
});
