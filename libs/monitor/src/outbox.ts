import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Alert } from './alerts.js';
import type { FileWriter } from './file-writer.js';

const ALERTS_PER_BATCH = 100;
const NUMBER_DIGITS = 12;

/** Alerts on disk, from before the scan that raised them is saved until they are delivered. One outbox a receiver. */
export class Outbox {
  private first: number;
  private next: number;
  private open: Alert[] = [];

  /** `path` is below `folder`. */
  constructor(
    private readonly folder: string,
    private readonly path: string,
    private readonly files: FileWriter,
  ) {
    const names = existsSync(join(folder, path)) ? readdirSync(join(folder, path)) : [];
    const batches = names.filter((name) => /^\d+\.json$/.test(name)).sort();
    this.first = Number.parseInt(batches[0] ?? '0');
    this.next = Number.parseInt(batches.at(-1) ?? '-1') + 1;
  }

  add(alert: Alert): void {
    if (this.open.push(alert) === ALERTS_PER_BATCH) this.flush();
  }

  flush(): void {
    if (this.open.length === 0) return;
    this.files.write(this.pathOf(this.next++), JSON.stringify(this.open));
    this.open = [];
  }

  /** Oldest first, and each stays until `discard`. */
  *batches(): Generator<Alert[]> {
    for (let number = this.first; number < this.next; number++) {
      let batch: Alert[];
      try {
        batch = JSON.parse(readFileSync(join(this.folder, this.pathOf(number)), 'utf8')) as Alert[];
      } catch (error) {
        // Only a power cut loses or tears a batch, and then its scan was not saved either, and raises it again.
        if (!(error instanceof SyntaxError) && (error as NodeJS.ErrnoException).code !== 'ENOENT')
          throw error;
        batch = [];
      }
      yield batch;
    }
  }

  /** Forgets the oldest batches, by default all. */
  discard(batches: number = this.next - this.first): void {
    for (let i = 0; i < batches; i++) rmSync(join(this.folder, this.pathOf(this.first++)), { force: true });
  }

  /** Stops at the first batch for which `send` throws. */
  async deliver(send: (alerts: readonly Alert[]) => Promise<void>): Promise<void> {
    for (const batch of this.batches()) {
      if (batch.length > 0) await send(batch);
      this.discard(1);
    }
  }

  private pathOf(number: number): string {
    return `${this.path}/${String(number).padStart(NUMBER_DIGITS, '0')}.json`;
  }
}
