import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { RateLimits } from './rate-limits.js';

const recorder = { id: 1, ratePerSecond: 10 };
let rates;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['performance', 'Date'] });
  rates = new RateLimits();
  rates.spend(recorder, 10);
});
afterEach(() => vi.useRealTimers());

it("refills at the recorder's rate, up to one second's worth", () => {
  const allowanceAfter = (ms) => (vi.advanceTimersByTime(ms), rates.allowance(recorder));
  expect([0, 50, 75, 375, 60_000].map(allowanceAfter)).toEqual([0, 0, 1, 5, 10]);
});

it('keeps recorders apart, and has no limit for one with no rate', () => {
  expect(rates.allowance({ id: 2, ratePerSecond: 3 })).toBe(3);
  const unlimited = { id: 3, ratePerSecond: null };
  rates.spend(unlimited, 1e9);
  expect(rates.allowance(unlimited)).toBe(Infinity);
});

it('takes no notice of the wall clock', () => {
  vi.setSystemTime(Date.now() + 1e9);
  expect(rates.allowance(recorder)).toBe(0);
  vi.setSystemTime(0);
  vi.advanceTimersByTime(500);
  expect(rates.allowance(recorder)).toBe(5);
});
