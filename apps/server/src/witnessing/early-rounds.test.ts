import { expect, it, onTestFinished, vi } from 'vitest';
import { EarlyRounds } from './early-rounds.js';

function requestsIn5Seconds({ entries, everyMs, waited }) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  let size = 0;
  const request = vi.fn();
  const earlyRounds = new EarlyRounds(() => size, request);
  for (let time = 0; time < 5000; time += everyMs) {
    size += entries;
    earlyRounds.grew();
    if (waited) earlyRounds.wanted();
    vi.advanceTimersByTime(everyMs);
  }
  return request.mock.calls.length;
}

it('asks at once for each entry of a lone client that waits', () => {
  expect(requestsIn5Seconds({ entries: 1, everyMs: 10, waited: true })).toBe(500);
});

it("leaves a load that nobody waits for to the job's schedule", () => {
  expect(requestsIn5Seconds({ entries: 10, everyMs: 1, waited: false })).toBe(1);
});

it('asks about three times a second under a heavy load that is waited for', () => {
  expect(requestsIn5Seconds({ entries: 10, everyMs: 1, waited: true }) / 5).toBeCloseTo(3, -0.2);
});
