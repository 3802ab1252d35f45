import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, Optional, type OnModuleDestroy } from '@nestjs/common';
import { pacedCall } from '#service';
import { LogError } from '../../log/errors.js';
import { Halt } from '../../log/halt.js';
import { LogHead } from '../../log/head.js';
import { Sequencer } from '../../log/sequencer.js';
import { readLatestCheckpoint } from '../../log/tree.store.js';
import { Database } from '../../storage/database.js';
import { WriteProbe } from './write-probe.js';

/** However many ask, the database is asked no more often than this. */
const PROBE_GAP_MS = 10;
const REFRESH_WAIT_MS = 500;
const ANSWER_WITHIN_MS = 3000;

/** Whether this instance can do its work. Saturated public readers do not change the answer. */
@Injectable()
export class Readiness implements OnModuleDestroy {
  private stopping = false;

  constructor(
    private readonly database: Database,
    private readonly head: LogHead,
    private readonly halt: Halt,
    // Both are absent when read-only.
    @Optional() @Inject(WriteProbe) private readonly writes?: WriteProbe,
    @Optional() @Inject(Sequencer) private readonly sequencer?: Sequencer,
  ) {}

  onModuleDestroy(): void {
    this.stopping = true;
  }

  /** Throws what makes this instance unready. */
  async check(): Promise<void> {
    this.checkState();
    let timer: NodeJS.Timeout | undefined;
    await new Promise((resolve, reject) => {
      const late = (): void => reject(new LogError('database_unavailable', 'the database is slow to answer'));
      timer = setTimeout(late, ANSWER_WITHIN_MS);
      this.probe().then(resolve, reject);
    }).finally(() => clearTimeout(timer));
    this.checkState();
  }

  private checkState(): void {
    if (this.stopping || this.sequencer?.isDraining) {
      throw new LogError('shutting_down', 'this instance is shutting down');
    }
    this.halt.check();
  }

  private readonly probe = pacedCall(PROBE_GAP_MS, async (): Promise<void> => {
    await this.database.checkAnswering();
    if (this.writes !== undefined) return this.writes.check();
    const note = await readLatestCheckpoint(this.database.control);
    if (note === this.head.current.checkpoint) return;
    // This halts if it finds a contradiction. It shares the readers' connections, so it is not awaited for long.
    await Promise.race([
      this.head.refresh().catch(() => {}),
      sleep(REFRESH_WAIT_MS, undefined, { ref: false }),
    ]);
  });
}
