const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 2000;
const CLEAR_LINE = '\r\x1b[K';

/** Counts on stderr: in place on a terminal, else a line now and then. Quick jobs print nothing. */
export class Progress {
  private done = 0;
  private shownAt = Date.now();
  private onScreen = false;

  /** `label` reads like "checking bundles". */
  constructor(
    private readonly label: string,
    private readonly total: number,
  ) {}

  /** For a job that learns its total as it goes, and reports how far it has come. */
  static following(label: string): (done: number, total: number) => void {
    let progress: Progress | undefined;
    return (done, total) => {
      progress ??= new Progress(label, total);
      progress.advance(done - progress.done);
    };
  }

  advance(steps = 1): void {
    this.done += steps;
    const { isTTY } = process.stderr;
    const now = Date.now();
    if (this.done >= this.total) return this.clear();
    if (now - this.shownAt < (isTTY ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS)) return;
    const line = `${this.label}: ${this.done} of ${this.total}`;
    process.stderr.write(isTTY ? CLEAR_LINE + line : `${line}\n`);
    this.shownAt = now;
    this.onScreen = isTTY;
  }

  /** Call before printing anything else. */
  clear(): void {
    if (this.onScreen) process.stderr.write(CLEAR_LINE);
    this.onScreen = false;
  }
}
