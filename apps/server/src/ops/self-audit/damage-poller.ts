import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ThrottledWarning } from '#service';
import { Halt, type Damage } from '../../log/halt.js';
import { deleteDamage, readDamage, storeDamage } from '../../log/tree.store.js';
import { Database } from '../../storage/database.js';
import { Inspector } from './inspector.js';

const INTERVAL_MS = 1000;
const STOP_WAIT_MS = 500;

/**
 * Shares damage between instances, and notices its repair. This is no job, because every instance must do it:
 * a row can halt an instance, but only its own check of the damaged rows lets it sign again.
 */
@Injectable()
export class DamagePoller implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly warning = new ThrottledWarning('the record of damage could not be read or updated');
  private stopped = false;

  constructor(
    private readonly database: Database,
    private readonly inspector: Inspector,
    private readonly halt: Halt,
  ) {}

  onApplicationBootstrap(): void {
    void this.poll();
  }

  /** What a read found a moment ago must outlive this process. */
  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    const stored = Promise.allSettled(this.halt.damage.map((damage) => this.report(damage)));
    await Promise.race([stored, sleep(STOP_WAIT_MS, undefined, { ref: false })]);
  }

  /** Halts this instance at once, and the others at their next poll. */
  async report(damage: Damage): Promise<void> {
    this.halt.damaged(damage);
    await storeDamage(this.database.control, damage);
  }

  private async poll(): Promise<void> {
    for (;;) {
      await sleep(INTERVAL_MS, undefined, { ref: false });
      if (this.stopped) return;
      await this.check().catch((error: unknown) => this.stopped || this.warning.report(error));
    }
  }

  private async check(): Promise<void> {
    const { control } = this.database;
    for (const damage of await readDamage(control)) this.halt.damaged(damage);
    if (this.halt.damage.length === 0) return;

    const { inspection, damage: outside } = await this.inspector.begin();
    for (const known of this.halt.damage) {
      const remaining = [await inspection.checkBlock(known.block), outside].filter((found) => !!found);
      for (const damage of remaining) await storeDamage(control, damage);
      const persists = remaining.some(({ block }) => block === known.block);
      if (!persists) {
        await deleteDamage(control, known);
        // Taken on in the same step, so that nothing is signed between one damage and the next.
        remaining.push(...(await readDamage(control)));
      }
      this.halt.revise(known, remaining);
      if (persists) return;
    }
  }
}
