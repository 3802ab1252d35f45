import { expect, it } from 'vitest';
import { MAX_INDEX, SlotTable } from './slot-table.js';

function candidates(table, high, low) {
  const found = [];
  table.find(high, low, (index) => void found.push(index));
  return found.sort((a, b) => a - b);
}

it('finds every key after growing, and nothing else', () => {
  const table = new SlotTable(Uint32Array.of(1, 2));
  const keys = [...Array(50_000).keys()];
  for (const i of keys) table.put(i % 7, i, i);
  expect(keys.filter((i) => String(candidates(table, i % 7, i)) !== String(i))).toEqual([]);
  expect(keys.flatMap((i) => candidates(table, 8, i))).toEqual([]);
});

it('keeps the entries that share a key apart, and replaces only the one that is named', () => {
  const table = new SlotTable();
  for (const index of [0, 1, 2]) table.put(5, 6, index);
  table.put(5, 6, MAX_INDEX, 0);
  expect(candidates(table, 5, 6)).toEqual([1, 2, MAX_INDEX]);
  expect(table.find(5, 6, (index) => (index === 2 ? 'confirmed' : undefined))).toBe('confirmed');
});
