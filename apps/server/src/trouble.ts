import { logger } from '#service';

export const REPEAT_AFTER_MS = 60_000;

/** Warns of something that is retried until it works: at its first failure, and then once a minute at most. */
export class Trouble {
  private warnedAt = -Infinity;

  constructor(private readonly message: string) {}

  report(error: unknown): void {
    if (performance.now() - this.warnedAt < REPEAT_AFTER_MS) return;
    this.warnedAt = performance.now();
    logger.warn({ err: error }, this.message);
  }
}
