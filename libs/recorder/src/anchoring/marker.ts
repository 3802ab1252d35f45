import { ClientError, LogUnavailableError, type Anchored, type LogClient } from '#client';
import { isDiskFull } from '#service/durable-file';
import { RecorderError } from '../errors.js';
import type { Journal } from '../journal/journal.js';
import { markClient, type LogOptions } from './log-options.js';
import { OwnMarks } from './own-marks.js';

/** Each mark is an entry for ever, so a fast agent gets ten a second unless a call waits for one. */
const MARK_INTERVAL_MS = 100;
/** How long to wait before asking a log that failed again. */
const RETRY_DELAY_MS = 5000;
/** The longest that a silent or busy log delays the start, or a call that waits. */
const MAX_WAIT_MS = 3000;

/** Sends a run's marks, one at a time, each for the newest whole step. */
export class Marker {
  /** Why the last mark failed; undefined once one succeeds. */
  lastError?: Error;
  readonly own = new OwnMarks();
  /** Set when asking again cannot help. */
  private fatalError?: Error;
  /** The events that the log is known to have; -1 until the run is open. */
  private marked = -1;
  private nextSendAt = 0;
  /** Whether mark 0 may have arrived without our hearing of it. */
  private maybeOpened = false;
  private sending?: Promise<void>;
  private timer?: NodeJS.Timeout;
  private stopped = false;
  private readonly client: LogClient;
  /** It never repeats a request, so a repeat that it is told of is not its own. */
  private readonly opener: LogClient;

  constructor(
    options: LogOptions,
    readonly run: string,
    private readonly journal: Journal,
  ) {
    const bounded = { ...options, silenceMs: options.silenceMs ?? MAX_WAIT_MS };
    this.client = markClient({ ...bounded, timeoutMs: Math.min(options.timeoutMs ?? Infinity, MAX_WAIT_MS) });
    this.opener = markClient({ ...bounded, timeoutMs: 0 });
  }

  /** Throws if the name is taken or the log refuses the recorder; an unreachable log is tried again later. */
  async start(): Promise<void> {
    await this.send();
    if (this.fatalError) throw this.fatalError;
  }

  /** Call when more steps may be whole. */
  advance(): void {
    if (this.timer || this.sending || this.stopped || this.fatalError) return;
    if (this.marked >= this.journal.eventIndex.wholeEvents) return;
    const delay = Math.max(0, this.nextSendAt - performance.now());
    this.timer = setTimeout(() => void this.send(), delay);
    // An agent that ends unsealed should not be kept alive by an unreachable log.
    if (this.lastError) this.timer.unref();
  }

  /** Whether the log has the first `events`. Unless `force`, a log that has just failed is not asked. */
  async reach(events: number, force: boolean): Promise<boolean> {
    if (this.lastError && !force && performance.now() < this.nextSendAt) return this.marked >= events;
    while (this.marked < events && !this.stopped && !this.fatalError) {
      await this.send();
      if (this.lastError) break;
    }
    return this.marked >= events;
  }

  /** Ends the marks. Throws unless the name is this run's, since a seal under another's would spoil that run. */
  async finish(): Promise<void> {
    await this.stop();
    if (this.marked < 0 && !this.fatalError) await this.send();
    if (this.fatalError ?? this.marked < 0) throw this.lastError!;
  }

  /** Once this resolves, nothing touches the journal. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.sending;
  }

  private send(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    return (this.sending ??= (this.marked < 0 ? this.open() : this.mark())
      .then(
        () => (this.lastError = undefined),
        (error: Error) => {
          const isTransient =
            error instanceof LogUnavailableError ||
            (error instanceof RecorderError && isDiskFull(error.cause)) ||
            (error instanceof ClientError && error.kind === 'availability');
          if (!isTransient) this.fatalError = error;
          this.lastError = error;
        },
      )
      .then(() => {
        this.nextSendAt = performance.now() + (this.lastError ? RETRY_DELAY_MS : MARK_INTERVAL_MS);
        this.sending = undefined;
        this.advance();
      }));
  }

  private async mark(): Promise<void> {
    const { events, root } = this.journal.eventIndex.whole;
    // Else a loss of power could leave a journal that falls short of its marks.
    await this.journal.file.sync();
    this.own.add(await this.client.anchor({ run: this.run, events, root }));
    this.marked = events;
  }

  private async open(): Promise<void> {
    await this.journal.file.sync();
    // A mix-up of logs should show before the wrong one has the token and the name.
    await this.opener.latestCheckpoint().catch((error: unknown) => {
      if (!(error instanceof LogUnavailableError && error.code === 'log_unreadable')) throw error;
    });
    const mayBeOurs = this.maybeOpened;
    this.maybeOpened = true;
    const root = this.journal.eventIndex.chain.stateAt(0)!;
    const client = mayBeOurs ? this.client : this.opener;
    const opened = await client.anchor({ run: this.run, events: 0, root }).catch((error: unknown) => {
      throw error instanceof ClientError && ['conflict', 'run_sealed'].includes(error.code)
        ? this.taken()
        : error;
    });
    if (!opened.created && (!mayBeOurs || (await this.hasLaterEntries(opened)))) throw this.taken();
    this.journal.noteRecorder(opened.entry.recorder);
    this.own.add(opened);
    this.marked = 0;
  }

  private async hasLaterEntries({ index, entry: { recorder } }: Anchored): Promise<boolean> {
    return !(await this.client.entries({ recorder, run: this.run, after: index }).next()).done;
  }

  private taken(): RecorderError {
    return new RecorderError(
      'name_taken',
      `the log already has a run named ${this.run} from this recorder; give each attempt a name of its own`,
    );
  }
}
