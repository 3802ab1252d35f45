import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { logger } from '#service';
import { Database, DatabaseUnavailableError } from '../database/database.js';
import { Halt } from './halt.js';
import type { Snapshot } from './log-head.js';
import { SigningHead } from './signing-head.js';
import { endStalledSessions, readLostCheckpoint } from './tree.store.js';

const INTERVAL_MS = 500;

/** What an instance owes the others that share its Postgres, whether or not it has requests of its own. */
@Injectable()
export class HeadWatch implements OnApplicationBootstrap, OnModuleDestroy {
  private timer: NodeJS.Timeout | undefined;
  private looking = false;
  private seen: Snapshot | undefined;
  private failing = false;

  constructor(
    private readonly database: Database,
    private readonly head: SigningHead,
    private readonly halt: Halt,
  ) {}

  onApplicationBootstrap(): void {
    if (this.database.embedded) return;
    this.timer = setInterval(() => {
      if (!this.looking) void this.look();
    }, INTERVAL_MS).unref();
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  private async look(): Promise<void> {
    const { control } = this.database;
    this.looking = true;
    try {
      // An idle instance with an old head would take a restored database for the truth, and sign a fork on it.
      if (this.head.current === this.seen) await this.head.catchUp(control);
      this.seen = this.head.current;
      for (const pid of await endStalledSessions(control))
        logger.warn({ pid }, 'ended the database session of an instance that had stalled holding a lock');
      const lost = this.halt.isHalted ? undefined : await readLostCheckpoint(control);
      if (lost !== undefined) await this.head.holdAgainst(lost);
      this.failing = false;
    } catch (error) {
      const isReported = this.failing || this.halt.isHalted || error instanceof DatabaseUnavailableError;
      if (!isReported) logger.warn({ err: error }, 'the head row could not be watched');
      this.failing = true;
    }
    this.looking = false;
  }
}
