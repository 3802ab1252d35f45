import {
  datedAfter,
  isMark,
  slotOf,
  violationsOf,
  type Entry,
  type ListedEntry,
  type Violation,
} from '#anchor';
import { scanEntries } from '#tlog';
import { entryOf, statedTime, type OpenLog } from '../mirror/open-log.js';
import { toProblem } from '../problems/errors.js';
import type { LogFault, Problem } from '../problems/problem.js';
import { entryFacts } from '../seal/compare-seal.js';
import { dateProblem } from '../time.js';
import { RecorderIndex, type IndexStore } from './recorder-index.js';
import { hasPrefix, type LoggedRun, type Scope } from './scope.js';

/** One is enough to fail the audit. */
const MAX_PROBLEMS = 100;
const latin1 = new TextDecoder('latin1');

/** All that one recorder logged, checked by the log's rules. Of other recorders' entries, only the dates are looked at. */
export class RecorderHistory {
  /** Those with the prefix, by their first entry. */
  readonly runs: LoggedRun[] = [];
  /** For each root, a seal that lacks the prefix. */
  readonly otherSeals = new Map<string, ListedEntry>();
  readonly problems: Problem[] = [];
  /** The first entry that is dated too late, or the first that cosignatures prove to be. */
  misdated?: Problem;
  /** How many of the log's first entries were not read, since an index stood for them. */
  unread = 0;
  private readonly named = new Map<string, LoggedRun>();
  private readonly slots = new Map<string, ListedEntry & { run: LoggedRun }>();
  private last?: ListedEntry;

  constructor(private readonly scope: Scope) {}

  async read(
    log: OpenLog,
    store: IndexStore | undefined,
    onProgress?: (done: number, total: number) => void,
  ): Promise<void> {
    const { files, tree, checkpoint } = log;
    const index = store && new RecorderIndex(store, log);
    if (index) this.unread = await this.addIndexed(index);
    // An entry has one spelling, so a leaf without this line is not the recorder's, and needs no parsing:
    // looking for the line takes 0.2 µs an entry, and parsing 1.5.
    const line = `\nrecorder ${this.scope.recorder}\n`;
    for await (const bundle of scanEntries(files, tree, { start: this.unread, checkTiles: true })) {
      const { firstIndex, bytes, leaves } = bundle;
      this.checkDates(firstIndex, leaves, checkpoint.witnessedAt);
      const positions: number[] = [];
      for (const [position, leaf] of latin1.decode(bytes).includes(line) ? leaves.entries() : []) {
        const text = latin1.decode(leaf);
        if (!text.includes(line)) continue;
        this.add(firstIndex + position, entryOf(text));
        positions.push(position);
      }
      index?.add(bundle, positions);
      onProgress?.(firstIndex + leaves.length, tree.size);
    }
    index?.save();
  }

  /** The run of a proved seal of this recorder. One from past the checkpoint joins the history. */
  runOf(seal: ListedEntry, isLater: boolean): LoggedRun | undefined {
    if (!hasPrefix(seal.entry.run, this.scope)) return undefined;
    const filled = this.slots.get(slotOf(seal.entry));
    if (!isLater || filled?.index === seal.index) return filled?.run;
    if (filled === undefined) return Object.assign(this.fill(seal), { seal, sealedLater: true });
    this.reportFault({ kind: 'slot_filled_twice', entry: entryFacts(seal), earlierIndex: filled.index });
    return filled.run;
  }

  /** Brings in the unnamed seal of this root, which no prefix selects. */
  includeUnnamed(root: string): void {
    const seal = this.otherSeals.get(root);
    if (seal === undefined || seal.entry.run !== undefined) return;
    this.otherSeals.delete(root);
    this.fill(seal).seal = seal;
  }

  reportFault(fault: LogFault): void {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push(toProblem({ kind: 'log_misbehaved', fault }));
  }

  checkDate(listed: ListedEntry, witnessedAt: number | undefined): void {
    const problem = dateProblem(listed, witnessedAt);
    if (
      this.misdated === undefined ||
      (problem?.standing === 'against' && this.misdated.standing !== 'against')
    )
      this.misdated = problem;
  }

  /** Returns where the scan must begin. An index holds leaves and no conclusions, so it serves any prefix and window. */
  private async addIndexed(stored: RecorderIndex): Promise<number> {
    const { end, leaves } = await stored.load();
    if (stored.conflict) this.problems.push(toProblem(stored.conflict));
    for (const { index, leaf } of leaves) this.add(index, entryOf(leaf));
    return end;
  }

  /** The log never lets time run back, so anyone's misdated entry moves every later one out of an audit's window. */
  private checkDates(
    firstIndex: number,
    leaves: readonly Uint8Array[],
    witnessedAt: number | undefined,
  ): void {
    if (this.misdated !== undefined) return;
    const bounds = { now: Date.now(), witnessedAt };
    for (const [position, leaf] of leaves.entries()) {
      const entry = datedAfter(statedTime(leaf), bounds) && entryOf(leaf);
      if (entry) return this.checkDate({ index: firstIndex + position, entry }, witnessedAt);
    }
  }

  private add(index: number, entry: Entry | undefined): void {
    if (entry === undefined) return this.reportFault({ kind: 'malformed_entry_of_recorder', index });
    const listed = { index, entry };
    const isAudited = hasPrefix(entry.run, this.scope);
    const occupant = this.slots.get(slotOf(entry));
    const known = entry.run === undefined ? undefined : this.named.get(entry.run);
    const prior = {
      occupant,
      seal: known?.seal,
      latestMark: known?.marks.at(-1)?.index,
      lastTime: this.last?.entry.time ?? 0,
    };
    for (const violation of violationsOf(entry, prior)) {
      // Runs outside the prefix are not kept, and an entry in a filled slot joins no run's chain of marks.
      if (violation.rule === 'previous' && (!isAudited || occupant !== undefined)) continue;
      this.reportFault(this.faultOf(listed, violation));
    }
    this.last = listed;

    if (!isAudited) {
      if (!isMark(entry)) this.otherSeals.set(entry.root, listed);
    } else if (occupant === undefined) {
      const run = this.fill(listed);
      if (!isMark(entry)) run.seal = listed;
      else if (run.seal === undefined) run.marks.push(listed);
    }
  }

  private faultOf(listed: ListedEntry, violation: Violation): LogFault {
    const entry = entryFacts(listed);
    switch (violation.rule) {
      case 'time':
        return { kind: 'time_backwards', entry, earlierIndex: this.last!.index };
      case 'previous':
        return { kind: 'wrong_previous', entry, found: listed.entry.previous, expected: violation.expected };
      case 'run_sealed':
        return { kind: 'mark_after_seal', entry, earlierIndex: violation.original.index };
      case 'repeat':
      case 'conflict':
        return { kind: 'slot_filled_twice', entry, earlierIndex: violation.original.index };
    }
  }

  /** Gives the entry its slot, which must be free, and returns its run. */
  private fill({ index, entry }: ListedEntry): LoggedRun {
    let run = entry.run === undefined ? undefined : this.named.get(entry.run);
    if (run === undefined) {
      this.runs.push((run = { name: entry.run, marks: [] }));
      if (entry.run !== undefined) this.named.set(entry.run, run);
    }
    this.slots.set(slotOf(entry), { index, entry, run });
    return run;
  }
}
