import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDiskFull } from '#service/durable-file';
import { lockDataFolder, type FolderLock } from '#service/lock';
import { withStrictestQuorums, type LogFiles, type Trust } from '#tlog';
import type { Alert, PollProblem } from './alerts.js';
import { Clock } from './clock.js';
import type { Outbox } from './outbox.js';
import { Poll, type PollOptions } from './poll.js';
import { StateFolder } from './state-folder.js';
import { WebhookError, type Webhook } from './webhook.js';

export interface MonitorOptions extends PollOptions {
  readonly folder: string;
  readonly log: LogFiles;
  readonly trust: Trust;
  readonly webhook?: Webhook;
  /** Resolves once the alerts are out. Without it they wait in `unprinted`. */
  print?(this: void, alerts: readonly Alert[]): Promise<void>;
  /** Unix milliseconds. */
  now?(this: void): number;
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
  readonly doubts: readonly PollProblem[];
  readonly notes: readonly string[];
  /** What keeps a report with no `findings` and no `doubts` from meaning that all is well. Each is a clause about the log. */
  readonly unchecked: readonly string[];
}

/** Follows one log into one state folder. After an error from `poll`, close it: the disk has the last sound state. */
export class Monitor {
  private readonly trust: Trust;

  private constructor(
    private readonly options: MonitorOptions,
    private readonly folder: StateFolder,
    private readonly lock: FolderLock,
    private readonly clock: Clock,
  ) {
    this.trust = withStrictestQuorums(options.trust);
  }

  static async open(options: MonitorOptions): Promise<Monitor> {
    const path = resolve(options.folder);
    // Before the lock would make it private: a web server has to read it.
    mkdirSync(join(path, 'monitor'), { recursive: true });
    const lock = await lockDataFolder(path);
    try {
      const clock = new Clock(options.now ?? (() => Date.now()));
      const settings = { now: clock.now(), hasWebhook: options.webhook !== undefined };
      return new Monitor(options, new StateFolder(path, options.trust, settings), lock, clock);
    } catch (error) {
      await lock.release();
      throw error;
    }
  }

  get unprinted(): Outbox {
    return this.folder.printOutbox;
  }

  /** A rollback comes last, since whatever else is found says more. */
  get findings(): readonly Alert[] {
    const rank = ({ code }: Alert): number => Number(code === 'rollback');
    return this.folder.state.findings.toSorted((a, b) => rank(a) - rank(b));
  }

  async poll(): Promise<PollReport> {
    const { folder, options, trust, clock } = this;
    const before = folder.state.scanned;
    const poll = new Poll(folder, options.log, trust, clock, options, async () => {
      await folder.save();
      await this.print();
    });
    await poll.run();
    // `doubts` is their released name in the JSON.
    const { problems: doubts, notes, unchecked } = poll;
    doubts.push(...(await this.print()), ...(await this.post()));
    if (folder.hasUnposted) unchecked.push('alerts wait for a webhook, and none was given');
    const { origin, mirror, state } = folder;
    const checked = state.scanned - before;
    return {
      origin,
      size: mirror.checkpoint?.size,
      checked,
      findings: this.findings,
      doubts,
      notes,
      unchecked,
    };
  }

  close(): Promise<void> {
    return this.lock.release();
  }

  private async print(): Promise<PollProblem[]> {
    try {
      if (this.options.print !== undefined) await this.unprinted.deliver(this.options.print);
      return [];
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      const message = `alerts cannot be printed (${error.message}); they are kept, and printed when there is room`;
      return [{ code: 'disk_full', message }];
    }
  }

  private async post(): Promise<PollProblem[]> {
    const { webhook, signal } = this.options;
    try {
      await this.folder.webhookOutbox?.deliver((alerts) => webhook!.post(alerts, signal));
      return [];
    } catch (error) {
      if (!(error instanceof WebhookError)) throw error;
      return [{ code: 'webhook_failed', message: error.message }];
    }
  }
}
