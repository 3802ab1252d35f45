import { setTimeout as sleep } from 'node:timers/promises';
import type { Queries } from '../storage/connections.js';
import {
  postponeRequests,
  readRequestsLeft,
  storeSize,
  takeRequest,
  type Bucket,
} from './witness-state.store.js';

const MAX_BURST = 10;
const SECONDS_A_DAY = 86_400;
const POLL_MS = 100;

/** The requests that one witness allows this log, counted in the database for all instances together. */
export class RequestBudget {
  private readonly bucket: Bucket;
  /** The last reading. Others only spend, so it gives an upper bound without a query. */
  private last: { left: number; at: number };

  constructor(
    private readonly queries: Queries,
    private readonly witness: string,
    requestsPerDay: number,
  ) {
    // The burst comes out of the day's share, so that no 24 hours exceed it.
    const burst = Math.min(MAX_BURST, 1 + Math.ceil(requestsPerDay / 200));
    this.bucket = { burst, perSecond: (requestsPerDay - burst) / SECONDS_A_DAY };
    this.last = { left: burst, at: performance.now() };
  }

  /** Whether one request may be sent now or, with `all`, a whole burst. */
  async has(amount: 'one' | 'all'): Promise<boolean> {
    const { burst, perSecond } = this.bucket;
    const wanted = amount === 'one' ? 1 : burst;
    if (this.last.left + (perSecond * (performance.now() - this.last.at)) / 1000 < wanted) return false;
    this.last = {
      left: await readRequestsLeft(this.queries, this.witness, this.bucket),
      at: performance.now(),
    };
    return this.last.left >= wanted;
  }

  /** Spends a request, and gives the witness's size as it was last noted. Calls `onWait` if it has to wait for one. */
  async take(insist: boolean, onWait: () => void, stopping: AbortSignal): Promise<number | undefined> {
    for (;;) {
      const taken = await takeRequest(this.queries, this.witness, this.bucket, insist);
      if (taken !== undefined) return taken.size ?? undefined;
      do {
        onWait();
        await sleep(POLL_MS, undefined, { signal: stopping });
      } while (!(await this.has('one')));
    }
  }

  postpone(milliseconds: number): Promise<void> {
    return postponeRequests(this.queries, this.witness, this.bucket, milliseconds / 1000);
  }

  /** Else each instance would spend a request to learn where another has left the witness. */
  noteSize(size: number): Promise<void> {
    return storeSize(this.queries, this.witness, size);
  }
}
