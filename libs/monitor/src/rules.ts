import {
  formatStatement,
  isMark,
  recorderVerifier,
  slotOf,
  splitSignature,
  violationsOf,
  type Entry,
  type ListedEntry,
  type Violation,
} from '#anchor';
import { formatTime, nameOf, type Finding, type FindingCode } from './alerts.js';
import { SlotKey, type SlotIndex } from './slot-index.js';

/** Checks each entry, in the log's order, by the log's rules and its recorder's signature. */
export class EntryChecker {
  /** `lastTime` is that of the entry before the next one. */
  constructor(
    private readonly origin: string,
    private readonly slots: SlotIndex,
    public lastTime: number,
    private readonly report: (finding: Finding) => void,
  ) {}

  check(current: ListedEntry): void {
    const { index, entry } = current;
    const run = SlotKey.ofRun(entry);
    const latest = this.slots.latest(run);
    const [mark, seal] = latest !== undefined && isMark(latest.entry) ? [latest] : [undefined, latest];
    // A mark after the seal is reported as that, even if its slot is filled too.
    const occupant = isMark(entry) ? mark && this.markInSlot(entry, mark) : seal;
    const prior = { occupant, seal, latestMark: mark?.index, lastTime: this.lastTime };
    for (const violation of violationsOf(entry, prior)) this.violated(current, violation);

    this.lastTime = entry.time;
    if (seal !== undefined) return;
    if (mark !== undefined && isMark(entry) && occupant !== mark) this.fileEarlierMark(mark);
    this.slots.put(run, index, mark?.index);
  }

  /** For an entry that has a signature. Runs in the thread pool. */
  async checkSignature(current: ListedEntry): Promise<void> {
    const { publicKey, signature } = splitSignature(current.entry.signature!);
    const statement = formatStatement(this.origin, current.entry);
    if (await recorderVerifier(publicKey).verifyAsync(statement, signature)) return;
    this.found('bad_recorder_signature', current, "carries a recorder's signature that does not verify");
  }

  private markInSlot(entry: Entry, latest: ListedEntry): ListedEntry | undefined {
    return latest.entry.events === entry.events ? latest : this.slots.earlierMark(new SlotKey(slotOf(entry)));
  }

  /** One candidate a slot, however often the log fills it. */
  private fileEarlierMark({ index, entry }: ListedEntry): void {
    const slot = new SlotKey(slotOf(entry));
    if (this.slots.earlierMark(slot) === undefined) this.slots.put(slot, index);
  }

  private violated(current: ListedEntry, violation: Violation): void {
    const { entry } = current;
    switch (violation.rule) {
      case 'time': {
        const cause = `is dated ${formatTime(entry.time)}, earlier than the ${formatTime(violation.lastTime)} of the entry before it`;
        return this.found('time_backwards', current, cause);
      }
      case 'previous': {
        const { previous } = entry;
        const mark = violation.expected;
        const claim =
          previous === undefined ? 'names no previous mark' : `names ${previous} as its previous mark`;
        const truth = mark === undefined ? 'the run has none' : `the run's latest mark is entry ${mark}`;
        const hides = mark !== undefined && (previous ?? -1) < mark;
        return this.found(hides ? 'hidden_mark' : 'wrong_previous', current, `${claim}, but ${truth}`, mark);
      }
      case 'run_sealed': {
        const seal = violation.original.index;
        return this.found(
          'mark_after_seal',
          current,
          `is a mark, but entry ${seal} had sealed the run`,
          seal,
        );
      }
      case 'repeat': {
        const { index } = violation.original;
        return this.found('repeated_entry', current, `fills the slot of entry ${index} again`, index);
      }
      case 'conflict': {
        const { index, entry: original } = violation.original;
        const part = entry.root === original.root ? 'manifest' : 'root';
        const cause = `has ${part} ${entry[part] ?? 'none'}, but entry ${index} had filled that slot with ${part} ${original[part] ?? 'none'}`;
        return this.found('two_roots', current, cause, index);
      }
      default:
        return violation satisfies never;
    }
  }

  private found(
    code: FindingCode,
    { index, entry }: ListedEntry,
    cause: string,
    earlierIndex?: number,
  ): void {
    const { recorder, run } = entry;
    const message = `entry ${index}, of ${nameOf(entry)}, ${cause}`;
    this.report({ code, message, index, earlierIndex, recorder, run });
  }
}
