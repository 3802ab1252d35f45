import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inRunOrder } from './span-order.js';

test('spans go by start, then parents first, then by id, in whatever order they come', () => {
  const spans = [
    { id: 'early', parent: 'z', start: '9' },
    { id: 'cycle 1', parent: 'cycle 2', start: '10' },
    { id: 'cycle 2', parent: 'cycle 1', start: '10' },
    { id: 'orphan', parent: 'missing', start: '10' },
    { id: 'z', start: '10' },
    { id: 'b', parent: 'z', start: '10' },
    { id: 'c', parent: 'z', start: '10' },
    { id: 'a', parent: 'c', start: '10' },
    { id: 'next', parent: 'z', start: '1790000000000000001' },
    { id: 'last', parent: 'z', start: '1790000000000000002' },
  ];
  const shuffled = fc.shuffledSubarray(spans, { minLength: spans.length });
  fc.assert(
    fc.property(shuffled, (arrived) => {
      expect(inRunOrder(arrived)).toEqual(spans);
    }),
    { seed: 4318 },
  );
});
