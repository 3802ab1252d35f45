import { LogUnavailableError } from '#anchor';
import {
  quote,
  readCheckpointFile,
  TlogError,
  verifyCheckpoint,
  type LogFiles,
  type SignedCheckpoint,
  type TrustFile,
} from '#tlog';
import { askWitnesses, signedByLog } from './checkpoints.js';
import { MonitorError } from './errors.js';
import { History } from './history.js';
import { accuseOfFalseTile, isLogFault } from './log-faults.js';
import { reportOpenRuns, reportStall } from './overdue.js';
import { scan, type ScanHooks } from './scan.js';
import type { StateFolder } from './state-folder.js';

export interface PollOptions extends Omit<ScanHooks, 'save'> {
  /** How long a run may stay open, and how long the log may stand still, before that is reported. */
  readonly maxOpenMs: number;
  readonly maxStallMs: number;
  /** Unix milliseconds. */
  now?(this: void): number;
}

export interface Doubt {
  readonly code: string;
  readonly message: string;
}

/** One look at the log and its witnesses. What the log does wrong ends in a finding or a doubt, never in an error. */
export class Poll {
  readonly doubts: Doubt[] = [];
  readonly notes: string[] = [];
  private readonly history: History;
  private readonly now: number;

  constructor(
    private readonly folder: StateFolder,
    private readonly log: LogFiles,
    private readonly trust: TrustFile,
    private readonly options: PollOptions,
    private readonly save: () => Promise<void>,
  ) {
    this.history = new History(folder, log);
    this.now = (options.now ?? Date.now)();
  }

  async run(): Promise<void> {
    const { folder, options, now } = this;
    const shown = await this.attempt(() => this.readCheckpoint());
    const isFollowed = shown !== undefined && (await this.attempt(() => this.follow(shown), shown));
    const isCurrent = isFollowed && (await this.attempt(() => this.catchUp(), folder.head));
    await this.compareWithWitnesses();
    // A seal may lie in what could not be read.
    if (isCurrent) reportOpenRuns(folder, now - options.maxOpenMs, options.watched);
    reportStall(folder, now - options.maxStallMs);
  }

  /** `tilesOf` is the checkpoint that the step holds the log's tiles to. */
  private async attempt<Result>(
    step: () => Promise<Result>,
    tilesOf?: SignedCheckpoint,
  ): Promise<Result | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!isLogFault(error)) throw error;
      if (error.code === 'bad_tile' && tilesOf !== undefined) accuseOfFalseTile(this.folder, tilesOf, error);
      else this.doubts.push({ code: error.code, message: error.message });
      return undefined;
    }
  }

  private async readCheckpoint(): Promise<SignedCheckpoint> {
    const { log, folder } = this;
    const note = await readCheckpointFile(log);
    if (note === undefined) {
      throw new LogUnavailableError('log_unreadable', `${log.location} has no checkpoint; check --log`);
    }
    const checkpoint = signedByLog(note, this.trust);
    if (folder.head === undefined || folder.head.origin === checkpoint.origin) return checkpoint;
    throw new MonitorError(
      'wrong_log',
      `${folder.path} mirrors the log ${quote(folder.origin)}, but ${log.location} is ${quote(checkpoint.origin)}; ` +
        'give each log a state folder of its own',
    );
  }

  /** Takes the checkpoint as the head if it is a later one of the same history. False if it is of another. */
  private async follow(shown: SignedCheckpoint): Promise<boolean> {
    const { folder } = this;
    const { head, state } = folder;
    // Before the quorum is looked at: witnesses refuse a fork, and it is a fork all the same.
    if (!(await this.history.agrees(shown))) return false;
    if (head !== undefined && shown.size < head.size) {
      this.notes.push(
        `the log shows size ${shown.size}, after size ${head.size}; the two agree, so a cache may be stale`,
      );
      return true;
    }
    this.history.largest = shown;
    const witnessedAt = this.witnessedTime(shown);
    const hasGrown = head === undefined || shown.size > head.size;
    if (!hasGrown && witnessedAt <= state.witnessedAt) return true;
    Object.assign(state, { advancedAt: this.now, witnessedAt, stallReported: false });
    folder.head = shown;
    return true;
  }

  private witnessedTime({ note }: SignedCheckpoint): number {
    try {
      return verifyCheckpoint(note, this.trust).witnessedAt ?? 0;
    } catch (error) {
      // The log's own signature holds, so a false line is a witness's.
      throw error instanceof TlogError ? new TlogError('quorum_not_met', error.message) : error;
    }
  }

  private async catchUp(): Promise<true> {
    const { folder, options, save } = this;
    const { state, mirror } = folder;
    const head = folder.head!;
    if (state.tiled < head.size || mirror.checkpoint?.size !== head.size) {
      // Saved first, so that a log that forks after a crash here is still held to this head.
      if (!state.partialSizes.includes(head.size)) state.partialSizes.push(head.size);
      await save();
      const tree = await this.history.treeOf(head);
      await scan(folder, this.log, tree, { ...options, save });
      await save();
      await mirror.publish(head, tree, state.tiled);
      state.tiled = head.size;
    } else if (mirror.checkpoint.note !== head.note) {
      await mirror.replaceCheckpoint(head);
    }
    await mirror.prune(state.partialSizes);
    state.partialSizes = [head.size];
    return true;
  }

  private async compareWithWitnesses(): Promise<void> {
    const { folder, trust } = this;
    const origin = this.history.largest?.origin;
    if (origin === undefined) return;
    // A witness may always be ahead, so what it showed earlier is kept until the log has accounted for it.
    for (const { witness, note } of folder.state.unsettled.splice(0)) {
      await this.compare(witness, signedByLog(note, trust));
    }
    for (const view of await askWitnesses(trust, origin, this.options.signal)) {
      if ('checkpoint' in view) await this.compare(view.witness, view.checkpoint);
      else this.notes.push(`witness ${quote(view.witness)} was not compared: ${view.trouble}`);
    }
  }

  private async compare(witness: string, checkpoint: SignedCheckpoint): Promise<void> {
    const { unsettled } = this.folder.state;
    try {
      await this.history.agrees(checkpoint, witness);
    } catch (error) {
      if (!isLogFault(error)) throw error;
      if (unsettled.some((kept) => kept.witness === witness)) return;
      unsettled.push({ witness, note: checkpoint.note });
      this.doubts.push({
        code: 'behind_witness',
        message:
          `witness ${quote(witness)} shows a checkpoint of size ${checkpoint.size} that ${this.log.location} does not ` +
          `account for (${error.message}); it is kept, and compared again with each poll`,
      });
    }
  }
}
