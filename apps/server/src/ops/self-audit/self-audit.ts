import { Injectable, type OnModuleInit } from '@nestjs/common';
import { TILE_WIDTH } from '#tlog';
import { blockOfEntry } from '../../log/halt.js';
import { Database } from '../../storage/database.js';
import { Config } from '../config.js';
import type { Job } from '../jobs/job-runner.js';
import { DamagePoller } from './damage-poller.js';
import { Inspector } from './inspector.js';
import { advancePass, beginPass, readProgress, wantPass, type Progress } from './self-audit.store.js';

/** Progress is stored after this much work. The event loop is free between any two blocks of it. */
const SLICE_MS = 100;
const SHARE_OF_TIME = 0.04;
/** A slice that took far longer than it should has waited, and not worked. */
const LONGEST_PAUSE_MS = 5000;
/** The work after a start that is done without pauses, if it is enough for the whole log. */
const UNPACED_MS = 1000;
const SMALL_LOG = 10_000;
/** The schedule is looked at this often at least, since instances may differ in their setting. */
const LONGEST_WAIT_MS = 60_000;

/** Five seconds for a small log, and a second for every 4,000 entries, up to a day. */
function defaultIntervalMs(size: number): number {
  return Math.min(Math.max(5000, size / 4), 86_400_000);
}

/** Reads the whole log again and again, a slice at a time, and compares it with the tree. */
@Injectable()
export class SelfAudit implements Job, OnModuleInit {
  readonly name = 'self-audit';
  private unpacedMs = UNPACED_MS;
  private started = false;
  private checked = 0;

  constructor(
    private readonly config: Config,
    private readonly database: Database,
    private readonly inspector: Inspector,
    private readonly damagePoller: DamagePoller,
  ) {}

  /** By this process. */
  get entriesChecked(): number {
    return this.checked;
  }

  /** The rest after a pass over so many entries. */
  intervalMs(size: number): number {
    return this.config.selfAuditIntervalMs ?? defaultIntervalMs(size);
  }

  async onModuleInit(): Promise<void> {
    // A database that takes no writes must not keep the log from serving reads; the first run tries again.
    await this.announceStart().catch(() => {});
  }

  async run(stopping: AbortSignal): Promise<number> {
    const { background } = this.database;
    const began = performance.now();
    await this.announceStart();
    const before = await readProgress(background);
    if (this.waitAfter(before) > 0) return this.waitAfter(before);

    await this.auditSlice(before, stopping);
    const after = await readProgress(background);
    const worked = performance.now() - began;
    this.unpacedMs -= worked;
    const pause = this.unpacedMs > 0 && after.size <= SMALL_LOG ? 0 : worked / SHARE_OF_TIME - worked;
    return Math.max(Math.min(pause, LONGEST_PAUSE_MS), this.waitAfter(after));
  }

  private async announceStart(): Promise<void> {
    if (!this.started) await wantPass(this.database.background);
    this.started = true;
  }

  private waitAfter({ nextIndex, size, wanted, finishedAt }: Progress): number {
    if (nextIndex < size || wanted || finishedAt === undefined) return 0;
    return Math.min(finishedAt + this.intervalMs(size) - Date.now(), LONGEST_WAIT_MS);
  }

  private async auditSlice(progress: Progress, stopping: AbortSignal): Promise<void> {
    const { background } = this.database;
    const { inspection, damage } = await this.inspector.begin();
    if (damage !== undefined) await this.damagePoller.report(damage);

    // A pass ends at the size at which it began, or it might never catch up with a busy log.
    const resumes = progress.nextIndex < progress.size;
    const size = Math.min(resumes ? progress.size : Infinity, inspection.tree.size);
    const from = resumes ? progress.nextIndex : 0;
    if (!resumes) await beginPass(background, size);

    let next = Math.min(from, size);
    const deadline = performance.now() + SLICE_MS;
    while (next < size && performance.now() < deadline && !stopping.aborted) {
      const block = blockOfEntry(next);
      const found = await inspection.checkBlock(block);
      if (found !== undefined) await this.damagePoller.report(found);
      const end = Math.min((block + 1) * TILE_WIDTH, size);
      this.checked += end - next;
      next = end;
    }
    await advancePass(background, from, next, size);
  }
}
