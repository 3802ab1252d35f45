import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../http/problem.js';

const MAX_WAITING_BYTES = 32 * 1024 * 1024;
/** What a request holds besides its body. */
const REQUEST_BYTES = 4096;
/** A batch lets others pass for a millisecond per so many of its bytes: small ones go first, and none waits for ever. */
const BYTES_PER_MS = 256;
/** Leaves three quarters of the thread to everything else. */
const REST_PER_MS = 3;
const SHORTEST_REST_MS = 5;

interface Waiting {
  readonly bytes: number;
  readonly due: number;
  run(): void;
  refuse(problem: Problem): void;
}

/** A batch with no token must be parsed before its sender is known. This rations that work, and its memory. */
export class AnonymousBatches {
  private readonly waiting: Waiting[] = [];
  private bytes = 0;
  private working = false;
  private restOwed = 0;

  constructor(private readonly maxBytes: number = MAX_WAITING_BYTES) {}

  /** Calls `parse` in its turn. When too much is waiting, the batch that is last in line is refused. */
  admit<Parsed>(bodyBytes: number, parse: () => Parsed): Promise<Parsed> {
    return new Promise((resolve, refuse) => {
      const bytes = bodyBytes + REQUEST_BYTES;
      const due = performance.now() + bytes / BYTES_PER_MS;
      const place = this.waiting.findLastIndex((other) => other.due <= due) + 1;
      this.waiting.splice(place, 0, { bytes, due, run: () => resolve(parse()), refuse });
      for (this.bytes += bytes; this.bytes > this.maxBytes;) {
        const last = this.waiting.pop()!;
        this.bytes -= last.bytes;
        last.refuse(
          new Problem(
            'queue_full',
            'too many batches with no token are waiting; send it again, or in smaller parts',
          ),
        );
      }
      if (!this.working) void this.work();
    });
  }

  private async work(): Promise<void> {
    this.working = true;
    for (let next; (next = this.waiting.shift());) {
      this.bytes -= next.bytes;
      const startedAt = performance.now();
      try {
        next.run();
      } catch (error) {
        next.refuse(error as Problem);
      }
      this.restOwed += (performance.now() - startedAt) * REST_PER_MS;
      if (this.restOwed < SHORTEST_REST_MS) continue;
      await sleep(this.restOwed);
      this.restOwed = 0;
    }
    this.working = false;
  }
}
