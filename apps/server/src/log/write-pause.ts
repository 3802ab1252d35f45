import { Injectable } from '@nestjs/common';
import { logger } from '#service';
import { LogError } from './errors.js';

/** The most serious first. */
export const PAUSE_CODES = ['witness_ahead', 'clock_wrong', 'awaiting_witnesses'] as const;

type PauseCode = (typeof PAUSE_CODES)[number];

/** Refuses new entries while one could do lasting harm. Unlike a halt it rests on no proof, and all else goes on. */
@Injectable()
export class WritePause {
  private readonly causes = new Map<PauseCode, string>();

  get isPaused(): boolean {
    return this.causes.size > 0;
  }

  has(code: PauseCode): boolean {
    return this.causes.has(code);
  }

  /** With no `cause`, this reason has ended. */
  set(code: PauseCode, cause: string | undefined): void {
    if (cause === undefined) {
      if (this.causes.delete(code) && !this.isPaused) logger.info('the log takes writes again');
      return;
    }
    const level = code === 'awaiting_witnesses' ? 'warn' : 'error';
    if (!this.causes.has(code)) logger[level]({ code, cause }, 'the log takes no writes');
    this.causes.set(code, cause);
  }

  check(): void {
    if (!this.isPaused) return;
    const code = PAUSE_CODES.find((candidate) => this.causes.has(candidate))!;
    throw new LogError(code, `the log takes no writes, because ${this.causes.get(code)}`);
  }
}
