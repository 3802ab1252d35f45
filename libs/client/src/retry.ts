const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/** Pauses that double, with jitter so that many clients do not return together, until a deadline. */
export class Backoff {
  private readonly deadline: number;
  private nextPause: number;

  constructor(
    timeoutMs: number,
    private readonly signal?: AbortSignal,
    firstPauseMs = FIRST_PAUSE_MS,
  ) {
    this.deadline = performance.now() + timeoutMs;
    this.nextPause = firstPauseMs;
  }

  /** Waits, for at least `minimumMs`. Returns false at once if the deadline leaves no room for that. */
  async pause(minimumMs = 0): Promise<boolean> {
    const left = this.deadline - performance.now();
    if (left <= minimumMs) return false;
    const jittered = this.nextPause * (0.5 + Math.random() / 2);
    this.nextPause = Math.min(2 * this.nextPause, LONGEST_PAUSE_MS);
    await sleep(Math.min(Math.max(jittered, minimumMs), left), this.signal);
    return true;
  }
}

/** A `Retry-After` header, in seconds or as a date, as milliseconds from now. */
export function parseRetryAfter(header: string | null): number | undefined {
  if (header === null) return undefined;
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
}

async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener('abort', wake);
  });
  signal?.throwIfAborted();
}
