// The open traces: what is accepted into them, and when each is sealed.
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { opendir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import type { Counter } from 'prom-client';
import { ClientError } from '#client';
import { logger, ThrottledWarning } from '#service';
import { Problem } from '../http/problem.js';
import { Metrics } from '../ops/metrics.js';
import { Names } from '../recording/names.js';
import { OpenRuns } from '../recording/open-runs.js';
import { Sealer } from '../recording/sealer.js';
import { Settings } from '../recording/settings.js';
import type { Batch } from './batch.js';
import { forEachPaced } from './pace.js';
import { RunBuilder } from './run-builder.js';
import { HIDDEN_SUFFIX, KEY_SUFFIX, type SpooledSpan } from './spool.js';
import { Trace, type TraceFolders } from './trace.js';

/** Each costs about 80 bytes of memory. */
const MAX_OPEN_SPANS = 2_000_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
const HOUR_MS = 3_600_000;
/** Far longer than any exporter, or any queue before this one, goes on retrying. */
const REMEMBER_SEALED_MS = 7 * 24 * HOUR_MS;

interface OpenTrace {
  readonly trace: Trace;
  readonly release: () => void;
  /** Its share of `openSpans`. */
  counted: number;
  idleTimer?: NodeJS.Timeout;
  retryTimer?: NodeJS.Timeout;
  retryMs: number;
  sealing?: Promise<void>;
}

@Injectable()
export class TracesService implements OnModuleInit, OnApplicationShutdown {
  private readonly open = new Map<string, OpenTrace>();
  private readonly folders: TraceFolders;
  private readonly spans: Counter<'outcome'>;
  private readonly sealWarning = new ThrottledWarning('a trace could not be sealed yet; its spans are kept');
  private openSpans = 0;
  private sweeper: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Names) private readonly names: Names,
    @Inject(OpenRuns) private readonly openRuns: OpenRuns,
    @Inject(RunBuilder) private readonly builder: RunBuilder,
    @Inject(Sealer) private readonly sealer: Sealer,
    @Inject(Metrics) metrics: Metrics,
  ) {
    const folder = join(settings.stateFolder, 'traces-v1');
    this.folders = { open: join(folder, 'open'), sealed: join(folder, 'sealed') };
    this.spans = metrics.counter('spans_total', 'Spans that were received, by what became of them.', {
      outcome: ['accepted', 'repeated', 'rejected'],
    });
  }

  /** Goes on with the traces of the last process. Their waits start anew, since exporters may be about to retry. */
  onModuleInit(): void {
    for (const folder of Object.values(this.folders)) mkdirSync(folder as string, { recursive: true });
    const names = new Set(readdirSync(this.folders.open));
    for (const name of names)
      if (name.endsWith(KEY_SUFFIX) && !names.has(name.slice(0, -KEY_SUFFIX.length)))
        rmSync(join(this.folders.open, name));
    const spools = [...names]
      .filter((name) => /^[\da-f]{32}\.\d+(\.hidden)?$/.test(name))
      .map((name) => ({
        id: name.slice(0, 32),
        number: Number.parseInt(name.slice(33), 10),
        isHidden: name.endsWith(HIDDEN_SUFFIX),
      }));
    for (const { id, number, isHidden } of spools.toSorted((a, b) => a.number - b.number)) {
      const { trace } =
        this.open.get(id) ??
        this.track(new Trace(id, this.folders, this.settings.hide), this.openRuns.readmit('otlp'));
      trace.restore(number, isHidden);
    }
    for (const { trace } of this.open.values())
      for (const { name } of trace.spools) if (name !== undefined) this.names.hold(name);
    for (const entry of this.open.values()) this.afterSpans(entry);
    void this.forgetOldTraces();
    this.sweeper = setInterval(() => void this.forgetOldTraces(), HOUR_MS);
  }

  /**
   * Once it resolves, each span is in a spool, or counted in the batch as rejected. If it throws, the exporter is to
   * send all of them again; what fitted is kept even so, since the spans that end a trace are what makes room.
   */
  async accept(batch: Batch): Promise<void> {
    let refusal: Problem | undefined;
    await forEachPaced(batch.traces, ([id, spans]) => {
      try {
        this.acceptInto(id, spans, batch);
      } catch (cause) {
        const detail = 'the collector cannot write to its disk; send the same request again later';
        refusal ??= cause instanceof Problem ? cause : new Problem('unwritable', detail, { cause });
      }
    });
    if (refusal) throw refusal;
    this.spans.inc({ outcome: 'rejected' }, batch.partialSuccess?.rejected ?? 0);
  }

  async onApplicationShutdown(): Promise<void> {
    this.isStopping = true;
    clearInterval(this.sweeper);
    const entries = [...this.open.values()];
    for (const entry of entries) {
      clearTimeout(entry.idleTimer);
      if (entry.trace.isComplete || this.settings.sealsOnExit) entry.trace.end();
      this.seal(entry);
    }
    for (const entry of entries) await entry.sealing;
    if (this.open.size > 0)
      logger.warn({ traces: this.open.size }, 'some traces are not sealed; the next start goes on with them');
  }

  private acceptInto(id: string, spans: readonly SpooledSpan[], batch: Batch): void {
    if (this.isStopping)
      throw new Problem('shutting_down', 'the collector is stopping; send the spans again');
    const known = this.open.get(id);
    const trace = known?.trace ?? new Trace(id, this.folders, this.settings.hide);
    const { fresh, conflicts } = trace.sift(spans);
    if (conflicts > 0)
      batch.reject(conflicts, 'a span has the id of an earlier one with other content, which stays');
    this.spans.inc({ outcome: 'repeated' }, spans.length - fresh.length - conflicts);
    if (fresh.length === 0) return;
    if (
      this.openSpans >= MAX_OPEN_SPANS &&
      fresh.every(({ parent, isParentRemote }) => parent && !isParentRemote)
    )
      throw new Problem(
        'too_many_runs',
        `the open traces have ${MAX_OPEN_SPANS} spans, which is the limit; end some, or lower --abandon-after`,
      );
    const entry = known ?? this.track(trace, this.openRuns.admit('otlp'));
    try {
      trace.add(fresh);
      this.spans.inc({ outcome: 'accepted' }, fresh.length);
    } finally {
      this.afterSpans(entry);
    }
  }

  private track(trace: Trace, release: () => void): OpenTrace {
    const entry = { trace, release, counted: 0, retryMs: FIRST_RETRY_MS };
    this.open.set(trace.id, entry);
    return entry;
  }

  private afterSpans(entry: OpenTrace): void {
    const { idleMs, abandonAfterMs } = this.settings;
    clearTimeout(entry.idleTimer);
    entry.idleTimer = setTimeout(
      () => {
        entry.trace.end();
        this.seal(entry);
      },
      entry.trace.isComplete ? idleMs : Math.max(idleMs, abandonAfterMs),
    );
    this.recount(entry);
    this.seal(entry);
  }

  /** Seals the spools that have ended, one at a time, so that their names are in order. */
  private seal(entry: OpenTrace): void {
    if (entry.sealing || !entry.trace.spools[0]?.ending) return;
    clearTimeout(entry.retryTimer);
    entry.sealing = this.sealEnded(entry);
  }

  private async sealEnded(entry: OpenTrace): Promise<void> {
    const { trace } = entry;
    try {
      while (trace.spools[0]?.ending) {
        await this.builder.build(trace, trace.spools[0]);
        trace.dropSealedSpool();
      }
    } catch (error) {
      this.sealWarning.report(error instanceof ClientError ? `the log refuses it: ${error.message}` : error);
      this.sealer.noteFailure(trace.id);
      if (!this.isStopping) entry.retryTimer = setTimeout(() => this.seal(entry), entry.retryMs);
      entry.retryMs = Math.min(2 * entry.retryMs, LONGEST_RETRY_MS);
    }
    entry.sealing = undefined;
    this.recount(entry);
  }

  /** A trace with nothing left to seal leaves the memory. */
  private recount(entry: OpenTrace): void {
    const { trace } = entry;
    const count = trace.spools.length === 0 ? 0 : trace.knownSpans;
    this.openSpans += count - entry.counted;
    entry.counted = count;
    if (trace.spools.length > 0) return;
    clearTimeout(entry.idleTimer);
    this.open.delete(trace.id);
    entry.release();
  }

  private async forgetOldTraces(): Promise<void> {
    try {
      for await (const { name } of await opendir(this.folders.sealed)) {
        if (this.isStopping) return;
        const path = join(this.folders.sealed, name);
        const written = (await stat(path).catch(() => undefined))?.mtimeMs ?? Infinity;
        if (Date.now() - written > REMEMBER_SEALED_MS && !this.open.has(name))
          await rm(path, { force: true });
      }
    } catch (error) {
      logger.warn({ err: error }, 'old lists of sealed spans could not be removed');
    }
  }
}
