const QUIET_MS = 1000;
/** After a round of n entries, the next waits this long times log2(n): 0 ms after one, 100 ms after a thousand. */
const PAUSE_MS_PER_DOUBLING = 10;

/**
 * Decides when a round is worth asking for ahead of the job's own schedule: when a quiet log grows, and while
 * readers wait. A cosignature's time is in whole seconds, so more rounds would otherwise only cost CPU and disk.
 */
export class Pacer {
  private grewAt = -Infinity;
  private wantedAt = -Infinity;
  private notBefore = -Infinity;
  private requestedSize: number;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly size: () => number,
    private readonly request: () => void,
  ) {
    this.requestedSize = size();
  }

  /** On the write path, so it only sets a timer. */
  grew(): void {
    const now = performance.now();
    if (now - this.grewAt > QUIET_MS || now - this.wantedAt < QUIET_MS) this.schedule();
    this.grewAt = now;
  }

  wanted(): void {
    this.wantedAt = performance.now();
    this.schedule();
  }

  private schedule(): void {
    if (this.timer !== undefined || this.size() <= this.requestedSize) return;
    this.timer = setTimeout(() => this.fire(), Math.max(0, this.notBefore - performance.now())).unref();
  }

  private fire(): void {
    const size = this.size();
    this.timer = undefined;
    this.notBefore = performance.now() + PAUSE_MS_PER_DOUBLING * Math.log2(size - this.requestedSize);
    this.requestedSize = size;
    this.request();
  }
}
