import { Inject, Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import type { Counter } from 'prom-client';
import { RecorderError, type ExternalRun, type ExternalSeal, type ExternalStart } from '#recorder';
import { LineThrottle, logger, Semaphore } from '#service';
import { Problem } from '../http/problem.js';
import { Metrics } from '../ops/metrics.js';
import { Names } from '../recording/names.js';
import { OpenRuns } from '../recording/open-runs.js';
import { Sealer, SEALS_AT_ONCE } from '../recording/sealer.js';
import { Settings } from '../recording/settings.js';
import { LiveRun, sealedProblem, unknownRunProblem, type RunContext } from './live-run.js';
import { hashOfId, RunStore, type LiveState, type RunRecord } from './run-store.js';

const LONGEST_SWEEP_MS = 5000;
/** For names that the log has and this folder lacks. Each try is a request to the log. */
const MAX_NAMES_TRIED = 50;

export interface StartOptions extends RunRecord, Pick<ExternalStart, 'agent' | 'labels' | 'hide'> {
  /** If the name is taken, the run gets the first that is free of `<name>-2`, `<name>-3` and so on. */
  readonly takesNextName?: boolean;
}

/** The runs that are reached by a secret id. Only those that have not ended are in memory. */
@Injectable()
export class RunRegistry implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly live = new Map<string, LiveRun>();
  private readonly context: RunContext;
  /** For what no client waits for. */
  private readonly background = new Semaphore(SEALS_AT_ONCE);
  private readonly tended = new Map<LiveRun, Promise<void>>();
  private readonly throttle = new LineThrottle();
  private readonly abandoned: Counter;
  private sweeper: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Names) private readonly names: Names,
    @Inject(OpenRuns) private readonly openRuns: OpenRuns,
    @Inject(Sealer) private readonly sealer: Sealer,
    @Inject(RunStore) private readonly store: RunStore,
    @Inject(Metrics) metrics: Metrics,
  ) {
    this.context = { settings, names, sealer, store };
    this.abandoned = metrics.counter('abandoned_runs_total', 'Runs that were sealed without being asked to.');
    for (const { idHash, state, record } of store.load()) {
      names.hold(record.name);
      this.add(idHash, record, state, openRuns.readmit(record.source));
    }
  }

  onApplicationBootstrap(): void {
    for (const run of this.live.values()) this.tend(run, () => run.resume());
    this.sweeper = setInterval(
      () => this.sweep(),
      Math.min(this.settings.abandonAfterMs / 4, LONGEST_SWEEP_MS),
    );
  }

  async onApplicationShutdown(): Promise<void> {
    this.isStopping = true;
    clearInterval(this.sweeper);
    await Promise.all(this.tended.values());
    const letGo = async (run: LiveRun): Promise<void> => {
      if (this.settings.sealsOnExit) await this.background.run(() => this.abandon(run));
      else await run.close();
    };
    await Promise.all(
      [...this.live.values()].map((run) => letGo(run).catch((error) => this.report(run, error))),
    );
  }

  /** Resolves to the run's name. For an id that has a run already, that is all it does. */
  async start(id: string, options: StartOptions): Promise<string> {
    const idHash = hashOfId(id);
    for (let tries = 1; ; tries++) {
      const known = this.live.get(idHash);
      const earlier = known?.record ?? this.store.ended(idHash);
      if (earlier !== undefined && earlier.request !== options.request) {
        const detail = 'this key was used before, with another body; give each run a random key of its own';
        throw new Problem('key_reused', detail, { member: 'Idempotency-Key' });
      }
      const run = earlier === undefined ? this.admit(idHash, options) : known;
      if (run === undefined) return earlier!.name;
      try {
        if (known === undefined)
          await run.start({ agent: options.agent, labels: options.labels, hide: options.hide });
        // A record from before a crash may have no journal.
        else if (known.isOpen) await known.use(() => {});
        return run.record.name;
      } catch (error) {
        if (error instanceof Problem && error.code === 'no_such_run') continue;
        const isInLog = error instanceof RecorderError && error.code === 'name_taken';
        if (!isInLog || !options.takesNextName || tries === MAX_NAMES_TRIED) throw error;
        this.names.hold(run.record.name);
      }
    }
  }

  stateOf(id: string): 'open' | 'sealed' | undefined {
    const idHash = hashOfId(id);
    const run = this.live.get(idHash);
    return run?.isOpen ? 'open' : (run ?? this.store.ended(idHash)) && 'sealed';
  }

  /** The run is not idle until `work` has ended. */
  async use<Result>(id: string, work: (run: ExternalRun) => Result | Promise<Result>): Promise<Result> {
    const idHash = hashOfId(id);
    const run = this.live.get(idHash);
    if (run !== undefined) return run.use(work);
    this.sealOfEnded(idHash);
    throw sealedProblem();
  }

  /** Asked again, at any later time, it gives the same root and says how far anchoring has come. */
  async seal(id: string): Promise<ExternalSeal> {
    const idHash = hashOfId(id);
    return this.live.get(idHash)?.seal() ?? this.sealer.refresh(this.sealOfEnded(idHash));
  }

  private sealOfEnded(idHash: string): ExternalSeal {
    const ended = this.store.ended(idHash);
    if (ended === undefined) throw unknownRunProblem();
    if (ended.seal !== undefined) return ended.seal;
    throw new RecorderError('damaged_journal', `the journal of ${ended.name} was found damaged`);
  }

  private admit(idHash: string, { name, takesNextName, source, request }: StartOptions): LiveRun {
    if (takesNextName) name = this.names.reserveNext(name);
    else this.names.reserve(name);
    try {
      return this.add(idHash, { name, source, request }, 'open', this.openRuns.admit(source));
    } catch (error) {
      this.names.release(name);
      throw error;
    }
  }

  private add(idHash: string, record: RunRecord, state: LiveState, release: () => void): LiveRun {
    const run = new LiveRun(this.context, idHash, record, state, () => {
      release();
      this.live.delete(idHash);
    });
    this.live.set(idHash, run);
    return run;
  }

  /** Seals the runs that are idle, and those whose seal failed, as on a full disk. */
  private sweep(): void {
    const isDue = (run: LiveRun): boolean => !run.isOpen || run.idleMs >= this.settings.abandonAfterMs;
    for (const run of this.live.values()) {
      // Asked again when its turn comes, since a request may arrive meanwhile.
      if (isDue(run)) this.tend(run, async () => isDue(run) && this.abandon(run));
    }
  }

  private async abandon(run: LiveRun): Promise<void> {
    if (run.isOpen) {
      this.abandoned.inc();
      const omitted = this.throttle.take();
      if (omitted) logger.warn({ run: run.record.name, ...omitted }, 'a run is sealed as abandoned');
    }
    await run.seal(true);
  }

  private tend(run: LiveRun, task: () => Promise<unknown>): void {
    if (this.tended.has(run)) return;
    const done = this.background
      .run(async () => {
        if (!this.isStopping) await task();
      })
      .catch((error: unknown) => this.report(run, error))
      .finally(() => this.tended.delete(run));
    this.tended.set(run, done);
  }

  private report(run: LiveRun, error: unknown): void {
    if (error instanceof Problem && error.code === 'no_such_run') return;
    this.sealer.noteFailure(run.record.name);
    const omitted = this.throttle.take();
    if (omitted)
      logger.error({ run: run.record.name, err: error, ...omitted }, 'a run could not be opened or sealed');
  }
}
