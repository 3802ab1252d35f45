// Two runs as they would be without hiding, since equal values have unequal commitments.
import { HIDDEN_SOURCE, type AnsweredStep, type RunRecords } from '#bundle';
import { openedSteps, positionOf, replaceMembers } from '../hiding/opened-steps.js';

/** Stands on both sides wherever either lacks an opening. */
export const WITHHELD = '(withheld or erased)';

export interface OpenedRuns {
  readonly a: RunRecords;
  readonly b: RunRecords;
  /** At how many places a value is missing. */
  readonly withheld: number;
  /** Whether at each of those, both runs have the same commitment, and so the same value. */
  readonly isComparable: boolean;
}

export function openRuns(a: RunRecords, b: RunRecords): OpenedRuns {
  if (!a.openings && !b.openings) return { a, b, withheld: 0, isComparable: true };
  const [ofA, ofB] = [open(a, b), open(b, a)];
  const places = new Set([...ofA.missing.keys(), ...ofB.missing.keys()]);
  const even = (records: RunRecords, steps: readonly AnsweredStep[]): RunRecords => {
    const { meta } = records;
    const entropy_sources = meta.witnessed.entropy_sources.filter((source) => source !== HIDDEN_SOURCE);
    return {
      ...records,
      meta: { ...meta, witnessed: { ...meta.witnessed, entropy_sources } },
      steps: replaceMembers(steps, (stored, member, at) =>
        places.has(positionOf(member, at)) ? WITHHELD : stored,
      ),
    };
  };
  return {
    a: even(a, ofA.steps),
    b: even(b, ofB.steps),
    withheld: places.size,
    isComparable: [...places].every((place) => ofA.missing.get(place) === ofB.missing.get(place)),
  };
}

/** A replay shares commitments with its original, so either's opening serves both. */
function open({ steps, openings: own }: RunRecords, other: RunRecords) {
  const missing = new Map<string, string>();
  const openings = own && new Map([...(other.openings ?? []), ...own]);
  const opened = openedSteps({ steps, openings }, (digest, member, at) => {
    missing.set(positionOf(member, at), digest);
    return WITHHELD;
  });
  return { steps: opened, missing };
}
