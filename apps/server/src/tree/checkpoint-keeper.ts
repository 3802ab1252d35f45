import { logger } from '#service';
import type { Queries } from '../database/database.js';
import type { Snapshot } from './log-head.js';
import type { RollbackGuard } from './rollback-guard.js';
import { storeLatestCheckpoint } from './tree.store.js';

const INTERVAL_MS = 250;

/** Puts each checkpoint in the rollback guard at once, and the newest on disk and in the database soon after. */
export class CheckpointKeeper {
  private readonly flusher: Trailing;
  private readonly storer: Trailing;

  constructor(
    private readonly guard: RollbackGuard,
    queries: Queries,
  ) {
    // Apart, so that a database that is away does not hold up the fsync.
    this.flusher = new Trailing('the rollback guard could not be flushed', () => guard.flush());
    this.storer = new Trailing('the newest checkpoint could not be stored', ({ tree, checkpoint }) =>
      storeLatestCheckpoint(queries, tree.size, checkpoint),
    );
  }

  /** Not before the start is certain: one that is refused closes the database, and calls no hook. */
  start(): void {
    this.flusher.start();
    this.storer.start();
  }

  keep(snapshot: Snapshot): void {
    this.guard.record(snapshot.checkpoint);
    this.flusher.offer(snapshot);
    this.storer.offer(snapshot);
  }

  /** Throws if the guard cannot be written and flushed. */
  async rewrite({ checkpoint }: Snapshot): Promise<void> {
    this.guard.record(checkpoint);
    await this.guard.flush();
  }

  async close(): Promise<void> {
    await Promise.all([this.flusher.close(), this.storer.close()]);
    this.guard.close();
  }
}

/** Does some work for the newest snapshot once an interval, until it succeeds. */
class Trailing {
  private pending: Snapshot | undefined;
  private running: Promise<void> | undefined;
  private failing = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly failure: string,
    private readonly work: (snapshot: Snapshot) => Promise<void>,
  ) {}

  start(): void {
    this.timer = setInterval(() => void this.run(), INTERVAL_MS).unref();
  }

  offer(snapshot: Snapshot): void {
    this.pending = snapshot;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.running;
    await this.run();
  }

  private run(): Promise<void> {
    return (this.running ??= this.attempt().finally(() => (this.running = undefined)));
  }

  private async attempt(): Promise<void> {
    const snapshot = this.pending;
    if (snapshot === undefined) return;
    try {
      await this.work(snapshot);
      if (this.pending === snapshot) this.pending = undefined;
      this.failing = false;
    } catch (error) {
      if (!this.failing) logger.warn({ err: error }, this.failure);
      this.failing = true;
    }
  }
}
