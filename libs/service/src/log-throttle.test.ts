import { expect, it, onTestFinished, vi } from 'vitest';
import { LineThrottle } from './log-throttle.js';

it('lets a hundred lines through, then one a second that counts the rest, and saves up no more than a hundred', () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const budget = new LineThrottle();
  const flood = () => Array.from({ length: 1000 }, () => budget.take()).filter(Boolean);
  expect(flood()).toHaveLength(100);
  vi.advanceTimersByTime(1000);
  expect(flood()).toEqual([{ omitted: 900 }]);
  vi.advanceTimersByTime(86_400_000);
  expect(flood()).toHaveLength(100);
});
