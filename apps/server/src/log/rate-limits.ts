import type { Submitter } from './batch.js';

/** A token bucket for each recorder, holding one second's worth. Only new entries spend from it. */
export class RateLimits {
  private readonly buckets = new Map<number, { tokens: number; at: number }>();

  /** How many new entries the recorder may make now. */
  allowance(recorder: Submitter): number {
    return Math.floor(this.refilled(recorder).tokens);
  }

  spend(recorder: Submitter, entries: number): void {
    this.refilled(recorder).tokens -= entries;
  }

  private refilled({ id, ratePerSecond }: Submitter): { tokens: number } {
    if (ratePerSecond === null) return { tokens: Infinity };
    // Monotonic: stepping the wall clock neither grants nor takes any rate.
    const now = performance.now();
    const before = this.buckets.get(id) ?? { tokens: ratePerSecond, at: now };
    const tokens = Math.min(ratePerSecond, before.tokens + ((now - before.at) / 1000) * ratePerSecond);
    const bucket = { tokens, at: now };
    this.buckets.set(id, bucket);
    return bucket;
  }
}
