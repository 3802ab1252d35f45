import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { lockDataFolder, type FolderLock } from '#service/lock';
import type { LogFiles, TrustFile } from '#tlog';
import type { Alert } from './alerts.js';
import type { Outbox } from './outbox.js';
import { Poll, type Doubt, type PollOptions } from './poll.js';
import { StateFolder } from './state-folder.js';
import { WebhookError, type Webhook } from './webhook.js';

export interface MonitorOptions extends PollOptions {
  readonly folder: string;
  readonly log: LogFiles;
  readonly trust: TrustFile;
  readonly webhook?: Webhook;
  /** Resolves once the alerts are out. Without it they wait in `unprinted`. */
  print?(this: void, alerts: readonly Alert[]): Promise<void>;
}

export interface PollReport {
  readonly origin: string;
  /** Of the mirror's checkpoint; undefined until it has one. */
  readonly size?: number;
  /** The number of entries that this poll checked. */
  readonly checked: number;
  /** Of this poll and of all before it: the first few of each code. */
  readonly findings: readonly Alert[];
  /** What this poll could not establish or deliver. */
  readonly doubts: readonly Doubt[];
  readonly notes: readonly string[];
}

/** Follows one log into one state folder. After an error from `poll`, close it: the disk has the last sound state. */
export class Monitor {
  private constructor(
    private readonly options: MonitorOptions,
    private readonly folder: StateFolder,
    private readonly lock: FolderLock,
  ) {}

  static async open(options: MonitorOptions): Promise<Monitor> {
    const path = resolve(options.folder);
    // Before the lock would make it private: a web server has to read it.
    mkdirSync(path, { recursive: true });
    const lock = await lockDataFolder(path);
    try {
      const settings = { now: (options.now ?? Date.now)(), hasWebhook: options.webhook !== undefined };
      return new Monitor(options, new StateFolder(path, options.trust, settings), lock);
    } catch (error) {
      await lock.release();
      throw error;
    }
  }

  get unprinted(): Outbox {
    return this.folder.printOutbox;
  }

  get findings(): readonly Alert[] {
    return this.folder.state.findings;
  }

  async poll(): Promise<PollReport> {
    const { folder, options, findings } = this;
    const before = folder.state.scanned;
    const poll = new Poll(folder, options.log, options.trust, options, () => this.save());
    await poll.run();
    await this.save();
    const { doubts, notes } = poll;
    try {
      await folder.webhookOutbox?.deliver((alerts) => options.webhook!.post(alerts, options.signal));
    } catch (error) {
      if (!(error instanceof WebhookError)) throw error;
      doubts.push({ code: 'webhook_failed', message: error.message });
    }
    const checked = folder.state.scanned - before;
    return { origin: folder.origin, size: folder.mirror.checkpoint?.size, checked, findings, doubts, notes };
  }

  close(): Promise<void> {
    return this.lock.release();
  }

  private async save(): Promise<void> {
    await this.folder.save();
    if (this.options.print !== undefined) await this.unprinted.deliver(this.options.print);
  }
}
