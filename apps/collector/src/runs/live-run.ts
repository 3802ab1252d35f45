// One run from its start to its seal. Its record is written before its journal and ended after its bundle, so
// after a crash the record finds whatever there is.
import { ExternalRun, RecorderError, type ExternalSeal, type ExternalStart } from '#recorder';
import { logger } from '#service';
import { Problem } from '../http/problem.js';
import type { Names } from '../recording/names.js';
import type { Sealer } from '../recording/sealer.js';
import type { Settings } from '../recording/settings.js';
import type { LiveState, RunRecord, RunStore } from './run-store.js';

export interface RunContext {
  readonly settings: Settings;
  readonly names: Names;
  readonly sealer: Sealer;
  readonly store: RunStore;
}

export class LiveRun {
  /** Set while the record and the journal are being made. */
  starting: Promise<unknown> | undefined;
  private run: Promise<ExternalRun> | undefined;
  private sealing: Promise<ExternalSeal> | undefined;
  private requests = 0;
  private usedAt = performance.now();

  constructor(
    private readonly context: RunContext,
    private readonly idHash: string,
    readonly record: RunRecord,
    private state: LiveState,
    /** Called when the run has ended, or turns out never to have started. */
    private readonly onGone: () => void,
  ) {}

  get isOpen(): boolean {
    return this.state === 'open';
  }

  /** A request that waits, as for an approver, keeps this at 0. */
  get idleMs(): number {
    return this.requests > 0 ? 0 : performance.now() - this.usedAt;
  }

  async start({ hide, ...options }: Pick<ExternalStart, 'agent' | 'labels' | 'hide'>): Promise<void> {
    const { settings, store } = this.context;
    this.starting = this.run = store
      .create(this.idHash, this.record)
      .then(() =>
        ExternalRun.start({ ...settings.startOf(this.record.name), ...options, hide: hide || settings.hide }),
      )
      .catch((error: unknown) => {
        this.forget();
        throw error;
      });
    await this.use(() => {});
    this.starting = undefined;
  }

  async use<Result>(work: (run: ExternalRun) => Result | Promise<Result>): Promise<Result> {
    if (!this.isOpen) throw sealedProblem();
    this.requests++;
    try {
      return await work(await this.opened());
    } finally {
      this.requests--;
      this.usedAt = performance.now();
    }
  }

  /** After a restart: sends the marks that are missing, or finishes a seal that was cut off. */
  async resume(): Promise<void> {
    const { sealer, settings } = this.context;
    const { name, source } = this.record;
    if (!this.isOpen || sealer.hasBundle(name)) {
      await this.seal();
      return;
    }
    const { isHidden } = await this.opened();
    // A conversation goes on in a new run by itself.
    if (settings.hide && !isHidden && source === 'api')
      logger.warn({ run: name }, 'a run was started without --hide, and goes on in the clear');
  }

  /** The first call decides whether the run was abandoned. After a failure, the next call tries again. */
  seal(isAbandoned = false): Promise<ExternalSeal> {
    return (this.sealing ??= this.writeAndEnd(isAbandoned).catch((error: unknown) => {
      this.sealing = undefined;
      throw error;
    }));
  }

  /** Leaves the run for the next start. */
  async close(): Promise<void> {
    await this.sealing?.catch(() => {});
    const run = await this.run?.catch(() => undefined);
    await run?.close();
  }

  private async writeAndEnd(isAbandoned: boolean): Promise<ExternalSeal> {
    const { sealer, store } = this.context;
    if (this.starting) await this.starting;
    if (this.isOpen) {
      const next = isAbandoned ? 'abandoning' : 'sealing';
      store.move(this.idHash, this.state, next);
      this.state = next;
    }
    const { name } = this.record;
    const run = this.run === undefined && sealer.hasBundle(name) ? undefined : await this.opened();
    let seal: ExternalSeal;
    try {
      seal = await (run ? sealer.seal(run, { abandoned: this.state === 'abandoning' }) : sealer.finish(name));
    } catch (error) {
      await run?.close().catch(() => {});
      return this.fail(error);
    }
    this.run = undefined;
    await store.end(this.idHash, { ...this.record, seal });
    this.forget();
    return seal;
  }

  private opened(): Promise<ExternalRun> {
    const { settings } = this.context;
    const { name } = this.record;
    return (this.run ??= ExternalRun.open(settings.folderOf(name), settings.settingsOf(name)).catch(
      (error: unknown) => this.fail(error),
    ));
  }

  /** Unless the failure is final, the next request or sweep opens the run again. */
  private async fail(error: unknown): Promise<never> {
    const code = error instanceof RecorderError ? error.code : undefined;
    if (code === 'no_journal' || code === 'empty_journal') {
      logger.warn(
        { run: this.record.name },
        'a run has no journal: its start was cut off, or its files were removed',
      );
      this.context.names.clearUnstarted(this.record.name);
      this.forget();
      throw unknownRunProblem();
    }
    if (code === 'damaged_journal') {
      // A second try would read the changed journal afresh, and seal it.
      logger.error({ run: this.record.name, err: error }, 'a run cannot go on; its folder is left as it is');
      await this.context.store.end(this.idHash, this.record);
      this.forget();
    } else this.run = undefined;
    throw error;
  }

  private forget(): void {
    this.onGone();
    this.context.names.release(this.record.name);
    this.context.store.remove(this.idHash, this.state);
  }
}

export function sealedProblem(): Problem {
  return new Problem('run_sealed', 'the run is sealed, by request or as abandoned; start another');
}

export function unknownRunProblem(): Problem {
  return new Problem('no_such_run', 'no run has this id; use the `id` that POST /runs gave, not the name');
}
