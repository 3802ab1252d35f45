// A run has an empty file in `anchoring-v1` from before its seal until the log has it, so that no crash can leave a
// bundle that nobody will anchor.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { Counter } from 'prom-client';
import { RECEIPT_EXTENSION } from '#anchor';
import { MANIFEST_FILE, STANDARD_NAMES } from '#bundle';
import { finishSeal, type ExternalRun, type ExternalSeal } from '#recorder';
import { logger, Semaphore, ThrottledWarning } from '#service';
import { Metrics } from '../ops/metrics.js';
import { Names } from './names.js';
import { Settings } from './settings.js';

/** A seal mostly waits for the disk and the log, and the log takes those that wait together in one commit. */
export const SEALS_AT_ONCE = 32;
const RETRIES_AT_ONCE = 16;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 8000;

export interface Unfinished {
  /** Sealed runs that wait for the log. */
  readonly pending: number;
  /** Runs that could not be sealed, or never can be anchored, of those that were tried during the stop. */
  readonly failed: number;
}

/** Seals runs, a bounded number at once, and keeps trying those that the log does not have yet. */
@Injectable()
export class Sealer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly folder: string;
  private readonly slots = new Semaphore(SEALS_AT_ONCE);
  private readonly working = new Map<string, Promise<ExternalSeal>>();
  /** The one that was tried longest ago comes first. */
  private readonly pending = new Set<string>();
  private readonly seals: Counter<'anchoring'>;
  private readonly warning = new ThrottledWarning(
    'a sealed run is not anchored yet, and will be tried again',
  );
  /** Kept only once the collector has begun to stop. */
  private failed: Set<string> | undefined;
  private retryMs = FIRST_RETRY_MS;
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Names) private readonly names: Names,
    @Inject(Metrics) metrics: Metrics,
  ) {
    this.folder = join(settings.stateFolder, 'anchoring-v1');
    mkdirSync(this.folder, { recursive: true });
    for (const name of readdirSync(this.folder)) {
      // A seal that was cut off before its manifest left an open run, which its source seals again.
      if (this.hasBundle(name)) this.pending.add(name);
      else rmSync(join(this.folder, name));
    }
    this.seals = metrics.counter('seals_total', 'Runs that were sealed, by their last outcome.', {
      anchoring: ['anchored', 'off', 'failed'],
    });
    metrics.gauge('pending_anchors', 'Sealed runs that wait for the log.', () => this.pending.size);
  }

  onApplicationBootstrap(): void {
    this.planRetry(0);
  }

  onModuleDestroy(): void {
    this.failed = new Set();
  }

  /** Whether the run has a manifest, so that `finish` is all that is left to do. */
  hasBundle(name: string): boolean {
    return existsSync(join(this.settings.folderOf(name), MANIFEST_FILE));
  }

  /** Once this resolves the bundle is written, and the caller may forget the run: `pending` is retried from here. */
  seal(run: ExternalRun, options: { readonly abandoned?: boolean } = {}): Promise<ExternalSeal> {
    return this.work(basename(run.folder), () => run.seal(options));
  }

  /** As `seal`, for a run that has a manifest already. */
  finish(name: string): Promise<ExternalSeal> {
    return this.work(name, () => finishSeal(this.settings.folderOf(name), this.settings.run.log));
  }

  /** A seal that was given out earlier, with its anchoring as it is now. One that is pending is tried at once. */
  async refresh(seal: ExternalSeal): Promise<ExternalSeal> {
    const name = basename(seal.folder);
    // The bundle may have been moved away, and its name given to another run.
    if (seal.anchoring.status !== 'pending' || this.rootOf(name) !== seal.root) return seal;
    const receiptPath = this.settings.folderOf(name) + RECEIPT_EXTENSION;
    if (!this.pending.has(name) && existsSync(receiptPath))
      return { ...seal, anchoring: { status: 'anchored', receiptPath } };
    const now = this.hasBundle(name) ? await this.finish(name) : undefined;
    return now?.root === seal.root ? now : seal;
  }

  /** For a run that its source could not even open. */
  noteFailure(name: string): void {
    this.failed?.add(name);
  }

  /** Waits for the seals that have begun. Resolves to what is left undone. */
  async close(): Promise<Unfinished> {
    this.isClosed = true;
    clearTimeout(this.timer);
    await Promise.allSettled(this.working.values());
    if (this.settings.sealsOnExit) await this.retry(() => true);
    return { pending: this.pending.size, failed: this.failed?.size ?? 0 };
  }

  private rootOf(name: string): string | undefined {
    const path = join(this.settings.folderOf(name), STANDARD_NAMES.witness_root_txt);
    return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
  }

  private work(name: string, seal: () => Promise<ExternalSeal>): Promise<ExternalSeal> {
    let work = this.working.get(name);
    if (work === undefined) {
      work = this.slots.run(() => this.attempt(name, seal)).finally(() => this.working.delete(name));
      this.working.set(name, work);
    }
    return work;
  }

  private async attempt(name: string, seal: () => Promise<ExternalSeal>): Promise<ExternalSeal> {
    const reminder = join(this.folder, name);
    writeFileSync(reminder, '');
    let isPending = true;
    try {
      const sealed = await seal();
      const { anchoring } = sealed;
      isPending = anchoring.status === 'pending';
      if (anchoring.status === 'pending') this.warning.report(anchoring.message);
      else this.seals.inc({ anchoring: anchoring.status });
      if (anchoring.status !== 'failed') return sealed;
      logger.error({ run: name }, anchoring.message);
      this.noteFailure(name);
      return sealed;
    } catch (error) {
      this.noteFailure(name);
      throw error;
    } finally {
      this.names.release(name);
      this.pending.delete(name);
      if (isPending && this.hasBundle(name)) this.pending.add(name);
      else rmSync(reminder, { force: true });
      this.planRetry(this.retryMs);
    }
  }

  private planRetry(delayMs: number): void {
    if (this.timer !== undefined || this.isClosed || this.pending.size === 0) return;
    this.timer = setTimeout(() => {
      void this.retry(() => !this.isClosed).then(() => {
        this.retryMs =
          this.pending.size === 0 ? FIRST_RETRY_MS : Math.min(2 * this.retryMs, LONGEST_RETRY_MS);
        this.timer = undefined;
        this.planRetry(this.retryMs);
      });
    }, delayMs);
  }

  /** Starts with one run and stops when none gets through, so a log that is down costs one attempt however many wait. */
  private async retry(goesOn: () => boolean): Promise<void> {
    const names = [...this.pending];
    for (let size = 1; names.length > 0 && goesOn(); size = RETRIES_AT_ONCE) {
      const batch = names.splice(0, size).filter((name) => this.pending.has(name));
      await Promise.all(batch.map((name) => this.finish(name).catch((error) => this.warning.report(error))));
      if (batch.length > 0 && batch.every((name) => this.pending.has(name))) return;
    }
  }
}
