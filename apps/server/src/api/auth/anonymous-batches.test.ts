import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { AnonymousBatches } from './anonymous-batches.js';

const MIB = 1024 * 1024;

beforeEach(() => vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => vi.useRealTimers());

/** The first takes long enough to earn a rest, so the others wait. Gives the order of parsing, and of refusal. */
async function parseOrder(batches, arrivals) {
  const order = [];
  const admitted = [batches.admit(0, () => vi.advanceTimersByTime(5))];
  for (const [name, bytes, laterMs = 0] of arrivals) {
    vi.advanceTimersByTime(laterMs);
    admitted.push(
      batches.admit(bytes, () => order.push(name)).catch(({ code }) => order.push(`${name} ${code}`)),
    );
  }
  expect(order).toEqual([]);
  await Promise.all(admitted);
  return order;
}

it('rests after parsing, and lets a small batch pass a large one, but not for ever', async () => {
  const arrivals = [
    ['large', MIB],
    ['small', 100],
    ['late', 100, 10_000],
  ];
  expect(await parseOrder(new AnonymousBatches(), arrivals)).toEqual(['small', 'large', 'late']);
});

it('makes room for a small batch by refusing the last in line', async () => {
  const arrivals = [
    ['first', MIB],
    ['second', MIB],
    ['small', MIB / 2],
  ];
  expect(await parseOrder(new AnonymousBatches(2.25 * MIB), arrivals)).toEqual([
    'second queue_full',
    'small',
    'first',
  ]);
});

it("passes on a parser's refusal, and goes on", async () => {
  const batches = new AnonymousBatches();
  await expect(batches.admit(1, () => JSON.parse('{'))).rejects.toThrow(SyntaxError);
  expect(await batches.admit(1, () => 'parsed')).toBe('parsed');
});
