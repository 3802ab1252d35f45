import type { ListedEntry, LogReader } from '#anchor';
import type { Inspection } from '#bundle';
import type { Anchored } from '#client';
import type { Trust } from '#tlog';
import { dateProblem, followMarks, problemOf, type Problem } from '#verify';

/**
 * A run may have thousands of marks, and its recorder has had the proof of each that it made. Every entry names the
 * mark before it, so the others show as gaps, and only those need fetching before a seal can be said to verify.
 */
export class OwnMarks {
  private latest = -1;
  /** The marks before `above`, back to the entry `after`. */
  private readonly gaps: { above: ListedEntry; after: number }[] = [];
  private lost?: Problem;

  add({ index, entry, created }: Anchored): void {
    if (created && index <= this.latest) this.lost ??= lostMark(this.latest, index);
    // One with a doubtful date is left to fall into a gap, where its cosignatures settle it.
    if (index <= this.latest || dateProblem({ index, entry }, undefined) !== undefined) return;
    this.advanceTo({ index, entry });
  }

  /** The problem that `verify` would find with the seal's date or its marks, or else a mark that the log has lost. */
  async check(
    seal: Anchored,
    chain: Pick<Inspection, 'events' | 'stateAt'>,
    log: LogReader,
    trust: Trust,
  ): Promise<Problem | undefined> {
    const { checkpoint } = seal;
    const misdated = dateProblem(seal, checkpoint.witnessedAt);
    if (misdated !== undefined) return misdated;
    this.advanceTo(seal);
    // Marks were not cosigned yet when they were made, so with witnesses the date of each is still to be checked.
    if (checkpoint.witnessedAt !== undefined) this.gaps.push({ above: seal, after: -1 });
    try {
      for (const { above, after } of this.gaps) {
        let reached = -1;
        for await (const mark of followMarks({ ...above, checkpoint }, chain, log, trust)) {
          if (mark.misdated !== undefined) return mark.misdated;
          if (mark.index > after) continue;
          reached = mark.index;
          break;
        }
        if (reached !== after) return lostMark(after, above.index);
      }
      return this.lost;
    } catch (error) {
      return problemOf(error);
    }
  }

  private advanceTo({ index, entry }: ListedEntry): void {
    if ((entry.previous ?? -1) !== this.latest)
      this.gaps.push({ above: { index, entry }, after: this.latest });
    this.latest = index;
  }
}

function lostMark(mark: number, later: number): Problem {
  const message = `the log took a mark of this run as entry ${mark}, but the run's later entry ${later} does not lead back to it: the log has lost entries`;
  return { code: 'log_misbehaved', standing: 'against', message };
}
