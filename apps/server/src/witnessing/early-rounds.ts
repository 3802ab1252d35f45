const QUIET_MS = 1000;
/** A round costs about as much CPU as a hundred appends, so the pause after one grows with the entries in it. */
const PAUSE_MS_PER_ENTRY = 0.5;
const MAX_PAUSE_MS = 330;

/**
 * Decides when a round is worth asking for ahead of the job's own schedule: when a quiet log grows, and while
 * readers wait. A cosignature's time is in whole seconds, so more rounds would otherwise only cost CPU and disk.
 */
export class EarlyRounds {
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
    this.notBefore =
      performance.now() + Math.min(PAUSE_MS_PER_ENTRY * (size - this.requestedSize - 1), MAX_PAUSE_MS);
    this.requestedSize = size;
    this.request();
  }
}
