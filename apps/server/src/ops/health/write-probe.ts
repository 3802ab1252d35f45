import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { ThrottledWarning } from '#service';
import { TILE_WIDTH } from '#tlog';
import { append } from '../../log/append.store.js';
import { Batch, toSubmission, type Submitter } from '../../log/batch.js';
import { Clock } from '../../log/clock.js';
import { LookupKeys } from '../../log/entry.store.js';
import { LogError } from '../../log/errors.js';
import { Halt } from '../../log/halt.js';
import { HeadFollower } from '../../log/head-follower.js';
import { Publisher } from '../../log/publisher.js';
import { RecentEntries } from '../../log/recent-entries.js';
import { Sequencer } from '../../log/sequencer.js';
import { Database } from '../../storage/database.js';

/** How long a dry run that worked is remembered. */
const PASSED_MS = 5000;
/** How long a write or a dry run that failed is remembered. */
const FAILED_MS = 500;
/** No recorder has this id. */
const NOBODY: Submitter = { id: 0, name: 'dry-run', ratePerSecond: null };

/** Tells whether an append would work now, also when nobody is sending any. */
@Injectable()
export class WriteProbe {
  private readonly warning = new ThrottledWarning('a rehearsed append failed, so this instance is not ready');
  private last = { at: -Infinity, passed: false };

  constructor(
    private readonly database: Database,
    private readonly follower: HeadFollower,
    private readonly publisher: Publisher,
    private readonly sequencer: Sequencer,
    private readonly keys: LookupKeys,
    private readonly halt: Halt,
    private readonly clock: Clock,
    private readonly recent: RecentEntries,
  ) {}

  async check(): Promise<void> {
    await this.publisher.catchUp(this.database.control);
    this.halt.check();
    // Throws while writes are paused.
    this.clock.now();
    if (this.publisher.signing.failure !== undefined) throw this.publisher.signing.failure;
    const now = performance.now();
    const failure = this.sequencer.lastFailure;
    if (failure !== undefined && now - failure.at < FAILED_MS) throw writesFail();

    const { at, passed } = this.last;
    if (now - at > (passed ? PASSED_MS : FAILED_MS) || (failure !== undefined && failure.at > at)) {
      // As large as the batch that failed: a full disk may still have room for one row.
      const attempt = this.dryRun(Math.min(failure?.submissions ?? 1, TILE_WIDTH));
      this.last = { at: now, passed: false };
      await attempt.then(
        () => (this.last.passed = true),
        (error: unknown) => {
          if (error instanceof LogError) throw error;
          this.warning.report(error);
        },
      );
    }
    if (!this.last.passed) throw writesFail();
  }

  private async dryRun(count: number): Promise<void> {
    const submissions = Array.from({ length: count }, () =>
      toSubmission(NOBODY, { recorder: NOBODY.name, root: randomBytes(32).toString('hex') }, this.keys),
    );
    // The append is undone, but the transaction commits its row lock, and so waits for the disk as an append does.
    await this.database.writer.transaction(async (transaction) => {
      const { tree, time } = (await this.follower.lock(transaction)).head;
      const basis = { firstIndex: tree.size, lastTime: time, now: time, related: [], allowance: () => count };
      const { entries } = new Batch(submissions, basis);
      const growth = tree.edge.append(entries.map(() => randomBytes(32)));
      // No real MAC: whoever read it from the dead row could get this tree signed.
      const change = { from: tree, growth, time, mac: Buffer.alloc(32), entries, isGuess: false };
      await transaction.query('SAVEPOINT dry_run; SET CONSTRAINTS ALL IMMEDIATE');
      if (!(await append(transaction, change))) throw new Error('the database did not take the rows');
      await transaction.query('ROLLBACK TO dry_run');
    });
    await this.publisher.rewriteGuard();
    this.recent.probe();
  }
}

function writesFail(): LogError {
  return new LogError('database_unavailable', "this instance cannot write; the server's log has the cause");
}
