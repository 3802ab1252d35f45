import { Injectable } from '@nestjs/common';
import { TlogError } from '#tlog';
import { Problem } from '../http/problem.js';
import { logger } from '../logger.js';

/** Set once the database is seen to contradict the log's own history. From then on nothing is signed. */
@Injectable()
export class Halt {
  private cause: string | undefined;

  get isHalted(): boolean {
    return this.cause !== undefined;
  }

  /** Returns the problem to throw. The first cause is the one that is kept. */
  because(cause: string): Problem {
    if (this.cause === undefined) logger.error({ cause }, 'the log has halted, and signs nothing more');
    this.cause ??= cause;
    return halted(cause);
  }

  check(): void {
    if (this.cause !== undefined) throw halted(this.cause);
  }

  /** Runs work that reads tiles, and halts if one of them turns out not to be the tree's. */
  async onDamage<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof TlogError && error.code === 'bad_tile')) throw error;
      throw this.because(`the database is damaged: ${error.message}`);
    }
  }
}

function halted(cause: string): Problem {
  return new Problem('log_halted', `the log has stopped signing, because ${cause}`, { retryAfter: 60 });
}
