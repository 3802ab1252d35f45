import { setTimeout as sleep } from 'node:timers/promises';

const MAX_WAITERS = 4096;
/** How soon what another instance stored is noticed. This instance's own rounds need no poll. */
const POLL_MS = 25;

/** Requests that wait for the witnessed size to reach theirs. However many they are, they share one poll. */
export class Waiters {
  private readonly waiting = new Map<(reached: boolean) => void, number>();
  private size = 0;
  private polling = false;
  private closed = false;

  constructor(private readonly readSize: () => Promise<number>) {}

  /** False after `timeoutMs`, and at once if too many wait or the server is stopping. */
  async until(size: number, timeoutMs: number): Promise<boolean> {
    if (size <= this.size) return true;
    if (this.closed || this.waiting.size >= MAX_WAITERS) return false;
    return new Promise((resolve) => {
      const wake = (reached: boolean): void => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve(reached);
      };
      const timer = setTimeout(wake, timeoutMs, false);
      this.waiting.set(wake, size);
      if (!this.polling) void this.poll();
    });
  }

  reached(size: number): void {
    if (size <= this.size) return;
    this.size = size;
    for (const [wake, wanted] of this.waiting) if (wanted <= size) wake(true);
  }

  close(): void {
    this.closed = true;
    for (const wake of this.waiting.keys()) wake(false);
  }

  private async poll(): Promise<void> {
    this.polling = true;
    while (this.waiting.size > 0) {
      await sleep(POLL_MS);
      // While the database is unreachable, those who wait get the newest checkpoint at their time-out.
      if (this.waiting.size > 0) this.reached(await this.readSize().catch(() => 0));
    }
    this.polling = false;
  }
}
