import {
  applyRules,
  formatEntry,
  isMark,
  sealSlotOf,
  slotOf,
  type Entry,
  type Refusal,
  type SignedClaim,
} from '#anchor';
import type { CheckedEntry } from './entries.js';
import type { LookupKeys, StoredEntry } from './entry.store.js';
import type { OpenRuns } from './open-runs.js';

/** What the log needs to know of a recorder. */
export interface Submitter {
  readonly id: number;
  readonly name: string;
  /** Null for no limit. */
  readonly ratePerSecond: number | null;
}

/** A valid claim by an authenticated recorder, with all that can be worked out before its turn comes. */
export interface Submission {
  readonly recorder: Submitter;
  readonly claim: SignedClaim;
  readonly slot: string;
  readonly rootKey: number;
  readonly manifestKey: number | undefined;
}

export function toSubmission(recorder: Submitter, claim: SignedClaim, keys: LookupKeys): Submission {
  const { root, manifest } = claim;
  return {
    recorder,
    claim,
    slot: slotOf(claim),
    rootKey: isMark(claim) ? keys.mark(root) : keys.seal(root),
    manifestKey: manifest === undefined ? undefined : keys.manifest(root, manifest),
  };
}

export interface NewEntry extends CheckedEntry {
  readonly outcome: 'appended';
  readonly submission: Submission;
}

/** What became of a submission. */
export type Placement =
  | NewEntry
  | { readonly outcome: Refusal; readonly original: StoredEntry }
  | { readonly outcome: 'rate_limited'; readonly recorder: Submitter };

interface BatchBasis {
  readonly firstIndex: number;
  /** Of the log's last entry. */
  readonly lastTime: number;
  readonly now: number;
  /** The entries in the submissions' slots, and each of their runs' seal and latest mark. */
  readonly related: readonly StoredEntry[];
  /** Stands in for `related` where nothing was looked up. */
  readonly guess?: Pick<OpenRuns, 'latestMark'>;
  allowance(recorder: Submitter): number;
}

/** Gives each submission its place after a given head, by the log's rules and the recorders' rates. Does no I/O. */
export class Batch {
  readonly placements: Placement[];
  readonly entries: NewEntry[] = [];
  /** The new entries of each recorder, by its id. */
  readonly usage = new Map<number, { recorder: Submitter; allowance: number; entries: number }>();
  private readonly slots = new Map<string, StoredEntry>();
  /** By the slot of the run's seal. */
  private readonly latestMarks = new Map<string, number>();

  constructor(
    submissions: readonly Submission[],
    private readonly basis: BatchBasis,
  ) {
    for (const stored of basis.related) this.fill(slotOf(stored.entry), stored);
    this.placements = submissions.map((submission) => this.place(submission));
  }

  get hasRefusals(): boolean {
    return this.entries.length < this.placements.length;
  }

  private place(submission: Submission): Placement {
    const { claim, slot, recorder } = submission;
    const sealSlot = isMark(claim) ? sealSlotOf(claim) : slot;
    const prior = {
      occupant: this.slots.get(slot),
      seal: this.slots.get(sealSlot),
      latestMark: this.latestMarks.get(sealSlot) ?? this.basis.guess?.latestMark(sealSlot),
      lastTime: this.basis.lastTime,
    };
    const { outcome, original, previous, time } = applyRules(claim, prior, this.basis.now);
    if (outcome !== 'append') return { outcome, original };
    if (!this.spend(recorder)) return { outcome: 'rate_limited', recorder };

    const { run, events, root, manifest, signature } = claim;
    const entry: Entry = { time, previous, recorder: claim.recorder, run, events, root, manifest, signature };
    const index = this.basis.firstIndex + this.entries.length;
    const added: NewEntry = { outcome: 'appended', index, entry, text: formatEntry(entry), submission };
    this.entries.push(added);
    this.fill(slot, added);
    return added;
  }

  private fill(slot: string, stored: StoredEntry): void {
    this.slots.set(slot, stored);
    const { entry, index } = stored;
    if (!isMark(entry)) return;
    const sealSlot = sealSlotOf(entry);
    this.latestMarks.set(sealSlot, Math.max(index, this.latestMarks.get(sealSlot) ?? 0));
  }

  private spend(recorder: Submitter): boolean {
    let usage = this.usage.get(recorder.id);
    if (usage === undefined) {
      this.usage.set(
        recorder.id,
        (usage = { recorder, allowance: this.basis.allowance(recorder), entries: 0 }),
      );
    }
    if (usage.entries >= usage.allowance) return false;
    usage.entries++;
    return true;
  }
}
