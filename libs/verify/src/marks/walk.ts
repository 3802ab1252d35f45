import { isMark, type ListedEntry, type ProvedEntry } from '#anchor';
import type { Inspection } from '#bundle';
import type { SignedCheckpoint } from '#tlog';
import { misbehaved, ProblemError } from '../problems/errors.js';
import type { Problem, ProblemDetail } from '../problems/problem.js';
import { entryFacts } from '../seal/compare-seal.js';
import { dateProblem } from '../time.js';

export type Chain = Pick<Inspection, 'events' | 'stateAt'>;

export interface Mark {
  readonly index: number;
  readonly events: number;
  readonly misdated?: Problem;
  readonly recorderKey?: string;
}

export type ProvedMark = ProvedEntry<SignedCheckpoint>;

/** The log, or a file of proofs. */
export interface MarkSource<Proved extends ProvedMark = ProvedMark> {
  /** The entry with this index in the seal's own history. Each index is lower than the last. */
  next(index: number): Proved | Promise<Proved>;
}

/** Follows `previous` from the seal to the run's first mark, proving each. The latest comes first. */
export async function* walkMarks<Proved extends ProvedMark>(
  seal: ProvedEntry,
  source: MarkSource<Proved>,
): AsyncGenerator<Proved> {
  const { recorder, run } = seal.entry;
  // A run has one slot for each count of events, so a bundle's length bounds a walk along its chain.
  const filled = new Set<number>();
  let later: ListedEntry = seal;
  while (later.entry.previous !== undefined) {
    const index = later.entry.previous;
    const link = { index: later.index, previous: index };
    if (index >= later.index) throw misbehaved({ kind: 'previous_not_earlier', ...link });

    const proved = await source.next(index);
    const { entry } = proved;
    if (!isMark(entry) || entry.recorder !== recorder || entry.run !== run) {
      throw misbehaved({ kind: 'previous_not_a_mark', ...link, recorder, run });
    }
    if (filled.has(entry.events)) throw misbehaved({ kind: 'mark_twice_in_chain', events: entry.events });
    filled.add(entry.events);
    yield proved;
    later = proved;
  }
}

/** The walk, which here ends in a problem at the first mark that does not lie on the chain. */
export async function* marksOnChain(
  seal: ProvedEntry,
  chain: Chain,
  source: MarkSource,
): AsyncGenerator<Mark> {
  for await (const proved of walkMarks(seal, source)) {
    const fault = markFault(proved, chain);
    if (fault !== undefined) throw new ProblemError(fault);
    const times = [proved, seal].flatMap(({ checkpoint }) => checkpoint.witnessedAt ?? []);
    const misdated = dateProblem(proved, times.length === 0 ? undefined : Math.min(...times));
    yield { index: proved.index, events: proved.entry.events!, misdated, recorderKey: proved.recorderKey };
  }
}

/** Why a mark does not lie on the chain. A seal must lie at its end. */
export function markFault(
  mark: ListedEntry,
  chain: Chain,
): (ProblemDetail & { kind: 'mark_past_end' | 'mark_off_chain' }) | undefined {
  const { events = chain.events, root } = mark.entry;
  if (chain.stateAt(events) === root) return undefined;
  const entry = entryFacts(mark);
  return events > chain.events
    ? { kind: 'mark_past_end', entry, events: chain.events }
    : { kind: 'mark_off_chain', entry };
}
