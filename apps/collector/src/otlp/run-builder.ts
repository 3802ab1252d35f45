// Makes a spool into a sealed run. Each step has a key, so after a crash the same spans are simply written again.
import { rmSync } from 'node:fs';
import { Inject, Injectable } from '@nestjs/common';
import { ExternalRun, formatWireJson } from '#recorder';
import { hasCode, logger, Semaphore } from '#service';
import { Names } from '../recording/names.js';
import { Sealer } from '../recording/sealer.js';
import { Settings } from '../recording/settings.js';
import { callIn } from './conventions.js';
import { forEachPaced } from './pace.js';
import { SpoolReader } from './spool-reader.js';
import type { Spool } from './spool.js';
import type { Trace } from './trace.js';
import type { Span } from './wire/span.js';

/** Most of a build is waiting for the disk and the log. */
const BUILDS_AT_ONCE = 32;
/** The rest takes the processor, and each that does so at once adds to every request's wait. */
const BUSY_AT_ONCE = 2;
const MAX_SERVICE_LENGTH = 200;
/** The spool has all that such a folder could hold. */
const UNUSABLE = ['no_journal', 'empty_journal', 'damaged_journal'];

@Injectable()
export class RunBuilder {
  private readonly builds = new Semaphore(BUILDS_AT_ONCE);
  private readonly busy = new Semaphore(BUSY_AT_ONCE);
  private readonly adviceGiven = new Set<string>();

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Names) private readonly names: Names,
    @Inject(Sealer) private readonly sealer: Sealer,
  ) {}

  /** Once it resolves, `spool.name` has a bundle. If it throws, it can be called again. */
  build(trace: Trace, spool: Spool): Promise<unknown> {
    return this.builds.run(async () => {
      if (spool.name !== undefined && this.sealer.hasBundle(spool.name))
        return this.sealer.finish(spool.name);
      const reader = await SpoolReader.open(spool);
      let run: ExternalRun | undefined;
      try {
        await this.busy.run(() => reader.index());
        const opened = (run = (await this.reopen(spool)) ?? (await this.start(trace, spool, reader)));
        await this.busy.run(() => this.write(opened, spool, reader));
        return await this.sealer.seal(run, { abandoned: spool.ending === 'abandoned' || reader.damaged > 0 });
      } catch (error) {
        await run?.close().catch(() => {});
        throw error;
      } finally {
        await reader.file.close();
      }
    });
  }

  /** The name was free when the spool claimed it, and has been held since, so its folder is no other run's. */
  private async reopen({ name }: Spool): Promise<ExternalRun | undefined> {
    if (name === undefined) return undefined;
    const folder = this.settings.folderOf(name);
    try {
      return await ExternalRun.open(folder, { log: this.settings.run.log });
    } catch (error) {
      if (!hasCode(error, ...UNUSABLE)) throw error;
      this.names.hold(name);
      rmSync(folder, { recursive: true, force: true });
      return undefined;
    }
  }

  private async start(trace: Trace, spool: Spool, reader: SpoolReader): Promise<ExternalRun> {
    const service = reader.sourceOf(reader.lines[0])?.resource.attributes?.['service.name'];
    const agent = (typeof service === 'string' && service.slice(0, MAX_SERVICE_LENGTH)) || undefined;
    const labels = { trace_id: trace.id, ...(trace.lastRun && { continues: trace.lastRun }) };
    const hide = spool.isHidden || this.settings.hide;
    if (spool.name === undefined) this.claimAfter(trace.lastRun, trace.id, spool);
    for (;;) {
      const taken = spool.name!;
      const { out, name, log } = this.settings.startOf(taken);
      await Promise.all([reader.file.sync(), spool.syncKey()]);
      try {
        return await ExternalRun.start({ out, name, log, agent, labels, hide, observed: true });
      } catch (error) {
        if (!hasCode(error, 'name_taken', 'output_exists')) throw error;
      }
      this.claimAfter(taken, trace.id, spool);
      this.names.release(taken);
    }
  }

  /** Counts on from the last name, whose bundle may have been moved away. */
  private claimAfter(last: string | undefined, id: string, spool: Spool): void {
    const nameAt = (number: number): string => (number === 1 ? id : `${id}-${number}`);
    let number = last === undefined ? 1 : Number(last.split('-')[1] ?? 1) + 1;
    while (this.names.isTaken(nameAt(number))) number++;
    spool.claim(nameAt(number));
    this.names.hold(nameAt(number));
  }

  private async write(run: ExternalRun, spool: Spool, reader: SpoolReader): Promise<void> {
    const note = (key: string, role: string, content: object): void =>
      run.note({ key, role, action: formatWireJson(content) });
    const sources = new Map<string, number>();
    let calls = 0;
    await forEachPaced(reader.lines, (line) => {
      if (!sources.has(line.source)) {
        note(`source ${line.source}`, 'source', { source: sources.size, ...reader.sourceOf(line) });
        sources.set(line.source, sources.size);
      }
      const span = reader.spanAt(line);
      if (span === undefined) return;
      const call = callIn(span, (child) => reader.parentOf(child));
      note(`span ${line.id}`, 'span', {
        ...(call?.rest ?? span),
        source: sources.get(line.source),
        call: call && calls++,
        not_captured: call?.notCaptured.length ? call.notCaptured : undefined,
      });
      if (call === undefined) return;
      const { tool, outcome } = call;
      run.observe({ id: line.id, key: line.id, tool, arguments: call.arguments, outcome, ...timesOf(span) });
      if (call.notCaptured.includes('arguments')) this.advise(call.advice);
    });
    if (spool.ending === 'continued') note('continued', 'trace', { continued_in_next_run: true });
    if (reader.damaged === 0) return;
    note('damaged', 'trace', { unreadable_lines: reader.damaged });
    logger.error(
      { run: spool.name, lines: reader.damaged },
      'spans were damaged on disk; the run is sealed as abandoned',
    );
  }

  private advise(advice: string): void {
    if (this.adviceGiven.has(advice)) return;
    this.adviceGiven.add(advice);
    logger.warn(
      `spans arrive without content, so their calls are recorded as not_captured; to record it, ${advice}`,
    );
  }
}

function timesOf(span: Span): { started: number; ended: number } {
  const inMs = (nanoseconds: string): number => Number(BigInt(nanoseconds) / 1_000_000n);
  return { started: inMs(span.start_time_unix_nano), ended: inMs(span.end_time_unix_nano) };
}
