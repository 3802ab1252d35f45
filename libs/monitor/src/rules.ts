import {
  formatStatement,
  isMark,
  isRepeat,
  recorderVerifier,
  slotOf,
  splitSignature,
  type Entry,
} from '#anchor';
import { formatTime, nameOf, type Finding, type FindingCode } from './alerts.js';
import { SlotKey, type IndexedEntry, type SlotIndex } from './slot-index.js';

/** Holdfast's own rules, applied to each entry in the log's order. */
export class Rules {
  /** `lastTime` is that of the entry before the next one. */
  constructor(
    private readonly origin: string,
    private readonly slots: SlotIndex,
    public lastTime: number,
    private readonly report: (finding: Finding) => void,
  ) {}

  check(current: IndexedEntry): void {
    this.checkTime(current);
    const run = SlotKey.ofRun(current.entry);
    const latest = this.slots.latest(run);
    if (latest !== undefined && !isMark(latest.entry)) return this.afterSeal(current, latest);
    this.checkPrevious(current, latest);
    if (latest !== undefined && isMark(current.entry)) this.checkMarkSlot(current, latest);
    this.slots.put(run, current.index, latest?.index);
  }

  /** For an entry that has a signature. Runs in the thread pool. */
  async checkSignature(current: IndexedEntry): Promise<void> {
    const { publicKey, signature } = splitSignature(current.entry.signature!);
    const statement = formatStatement(this.origin, current.entry);
    if (await recorderVerifier(publicKey).verifyAsync(statement, signature)) return;
    this.found('bad_recorder_signature', current, "carries a recorder's signature that does not verify");
  }

  private checkTime(current: IndexedEntry): void {
    const { time } = current.entry;
    if (time < this.lastTime) {
      const cause = `is dated ${formatTime(time)}, earlier than the ${formatTime(this.lastTime)} of the entry before it`;
      this.found('time_backwards', current, cause);
    }
    this.lastTime = time;
  }

  private afterSeal(current: IndexedEntry, seal: IndexedEntry): void {
    if (!isMark(current.entry)) return this.filledTwice(current, seal);
    this.found('mark_after_seal', current, `is a mark, but entry ${seal.index} had sealed the run`, seal);
  }

  private checkPrevious(current: IndexedEntry, mark: IndexedEntry | undefined): void {
    const { previous } = current.entry;
    if (previous === mark?.index) return;
    const claim =
      previous === undefined ? 'names no previous mark' : `names ${previous} as its previous mark`;
    const truth = mark === undefined ? 'the run has none' : `the run's latest mark is entry ${mark.index}`;
    const hides = mark !== undefined && (previous ?? -1) < mark.index;
    this.found(hides ? 'hidden_mark' : 'wrong_previous', current, `${claim}, but ${truth}`, mark);
  }

  private checkMarkSlot(current: IndexedEntry, latest: IndexedEntry): void {
    if (latest.entry.events === current.entry.events) return this.filledTwice(current, latest);
    const original = this.slots.earlierMark(new SlotKey(slotOf(current.entry)));
    if (original !== undefined) this.filledTwice(current, original);
    // One candidate a slot, however often the log fills it.
    const slot = new SlotKey(slotOf(latest.entry));
    if (this.slots.earlierMark(slot) === undefined) this.slots.put(slot, latest.index);
  }

  private filledTwice(current: IndexedEntry, original: IndexedEntry): void {
    if (isRepeat(original.entry, current.entry)) {
      return this.found(
        'repeated_entry',
        current,
        `fills the slot of entry ${original.index} again`,
        original,
      );
    }
    const part = current.entry.root === original.entry.root ? 'manifest' : 'root';
    const held = ({ entry }: { entry: Entry }): string => `${part} ${entry[part] ?? 'none'}`;
    const cause = `has ${held(current)}, but entry ${original.index} had filled that slot with ${held(original)}`;
    this.found('two_roots', current, cause, original);
  }

  private found(
    code: FindingCode,
    { index, entry }: IndexedEntry,
    cause: string,
    earlier?: IndexedEntry,
  ): void {
    const { recorder, run } = entry;
    const message = `entry ${index}, of ${nameOf(entry)}, ${cause}`;
    this.report({ code, message, index, earlierIndex: earlier?.index, recorder, run });
  }
}
