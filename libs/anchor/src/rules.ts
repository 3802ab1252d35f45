import { isMark, type Claim, type Entry } from './entry.js';
import type { ListedEntry } from './log-reader.js';

/** The slot that a claim fills, once. Names hold no spaces, so different slots have different texts. */
export function slotOf({ recorder, run, events, root, manifest }: Claim): string {
  return run === undefined ? `${recorder}  ${root} ${manifest ?? ''}` : runSlot(recorder, run, events);
}

/** The slot of a run's mark after so many events or, without `events`, of its seal. */
export function runSlot(recorder: string, run: string, events?: number): string {
  return `${recorder} ${run} ${events ?? 'sealed'}`;
}

/** The slot of the seal of a claim's run, which also serves as the run's key. */
export function sealSlotOf(claim: Claim): string {
  return isMark(claim) ? runSlot(claim.recorder, claim.run) : slotOf(claim);
}

/** Of two claims to one slot: whether the second is a repeat. Otherwise it is a conflict. */
export function isRepeat(original: Claim, claim: Claim): boolean {
  return original.root === claim.root && original.manifest === claim.manifest;
}

/** What the log holds that bears on one claim. */
export interface PriorEntries<Listed extends ListedEntry = ListedEntry> {
  /** The entry in the claim's slot. For a seal, that is the run's seal. */
  readonly occupant: Listed | undefined;
  readonly seal: Listed | undefined;
  /** The index of the run's latest mark. */
  readonly latestMark: number | undefined;
  /** The time of the log's last entry. */
  readonly lastTime: number;
}

/** Why the log takes no new entry for a claim. */
export type Refusal = 'repeat' | 'conflict' | 'run_sealed';

/** Whether a claim becomes an entry, and the `previous` and `time` of the run's next entry. */
export type Ruling<Listed extends ListedEntry = ListedEntry> = {
  readonly previous: number | undefined;
  readonly time: number;
} & (
  | { readonly outcome: 'append'; readonly original: undefined }
  | { readonly outcome: Refusal; readonly original: Listed }
);

/**
 * The log's rules. A slot is filled once, a sealed run takes no mark, an entry names its run's latest mark, and time
 * never runs back. The log writes by this function, and its readers check by it.
 */
export function applyRules<Listed extends ListedEntry>(
  claim: Claim,
  { occupant, seal, latestMark: previous, lastTime }: PriorEntries<Listed>,
  now: number,
): Ruling<Listed> {
  const time = Math.max(now, lastTime);
  if (occupant !== undefined) {
    const outcome = isRepeat(occupant.entry, claim) ? 'repeat' : 'conflict';
    return { outcome, original: occupant, previous, time };
  }
  if (seal !== undefined) return { outcome: 'run_sealed', original: seal, previous, time };
  return { outcome: 'append', original: undefined, previous, time };
}

export type Violation =
  | { readonly rule: 'time'; readonly lastTime: number }
  | { readonly rule: 'previous'; readonly expected: number | undefined }
  | { readonly rule: Refusal; readonly original: ListedEntry };

/** Each way in which an entry differs from what a log that keeps the rules would have written. */
export function violationsOf(entry: Entry, prior: PriorEntries): Violation[] {
  const { outcome, original, previous, time } = applyRules(entry, prior, entry.time);
  const violations: Violation[] = [];
  if (entry.time !== time) violations.push({ rule: 'time', lastTime: time });
  // A sealed run has no next entry, so no `previous` would be right.
  if (prior.seal === undefined && entry.previous !== previous) {
    violations.push({ rule: 'previous', expected: previous });
  }
  if (outcome !== 'append') violations.push({ rule: outcome, original });
  return violations;
}

/** How far an entry may be dated ahead of another clock. The log stops writing long before its own is this far out. */
const MAX_TIME_AHEAD_MS = 5 * 60_000;

export interface TimeBounds {
  /** Unix milliseconds, by the clock of whoever checks. */
  readonly now: number;
  /** Unix seconds: the witnessed time of a checkpoint that covers the entry. */
  readonly witnessedAt?: number;
}

/**
 * What an entry's time lies well after, if anything. An entry exists before it is cosigned or read, so a later date is
 * false. Only `present` can also mean that the clock of whoever checks is slow.
 */
export function datedAfter(
  time: number,
  { now, witnessedAt }: TimeBounds,
): 'cosignatures' | 'present' | undefined {
  if (witnessedAt !== undefined && time > witnessedAt * 1000 + MAX_TIME_AHEAD_MS) return 'cosignatures';
  return time > now + MAX_TIME_AHEAD_MS ? 'present' : undefined;
}
