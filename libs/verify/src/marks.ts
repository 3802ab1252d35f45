import { isMark, proveEntry, type ListedEntry, type LogReader, type ProvedEntry } from '#anchor';
import type { Inspection } from '#bundle';
import {
  toBase64,
  verifyCheckpointSignatures,
  verifyConsistency,
  type SignedCheckpoint,
  type Trust,
} from '#tlog';
import { checkEvidence, misbehaved, ProblemError } from './problems/errors.js';
import type { Problem, ProblemDetail } from './problems/problem.js';
import { entryFacts } from './seal/compare-seal.js';
import { listPages, PAGE_SIZE } from './seal/proving-reader.js';
import { dateProblem } from './time.js';

/** Requests in flight at once. */
export const MARK_CONCURRENCY = 16;

type Chain = Pick<Inspection, 'events' | 'stateAt'>;

interface Mark {
  readonly index: number;
  readonly events: number;
  readonly misdated?: Problem;
  readonly recorderKey?: string;
}

type Proved = ProvedEntry<SignedCheckpoint>;

/** Follows `previous` from the seal to the run's first mark, proving each. The latest comes first. */
export async function* followMarks(
  seal: ProvedEntry,
  chain: Chain,
  log: LogReader,
  trust: Trust,
): AsyncGenerator<Mark> {
  const { recorder, run } = seal.entry;
  const fetcher = new MarkFetcher(seal, chain, log, trust);
  // A run has one slot for each count of events, so the bundle's length bounds the walk.
  const filled = new Set<number>();
  let later: Proved = seal;
  while (later.entry.previous !== undefined) {
    const index = later.entry.previous;
    const link = { index: later.index, previous: index };
    if (index >= later.index) throw misbehaved({ kind: 'previous_not_earlier', ...link });

    const proved = await fetcher.fetch(index);
    const { entry, recorderKey } = proved;
    if (!isMark(entry) || entry.recorder !== recorder || entry.run !== run) {
      throw misbehaved({ kind: 'previous_not_a_mark', ...link, recorder, run });
    }
    const { events } = entry;
    if (filled.has(events)) throw misbehaved({ kind: 'mark_twice_in_chain', events });
    filled.add(events);

    const fault = markFault(proved, chain);
    if (fault !== undefined) throw new ProblemError(fault);
    const times = [proved, seal].flatMap(({ checkpoint }) => checkpoint.witnessedAt ?? []);
    const misdated = dateProblem(proved, times.length === 0 ? undefined : Math.min(...times));
    yield { index, events, misdated, recorderKey };
    later = proved;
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

/**
 * Each mark names only the one before it, so the log's listing serves as a guess at which to fetch ahead. With 50 ms
 * to each reply, 200 marks take 1.3 s, and 11 s one by one.
 */
class MarkFetcher {
  private readonly ahead = new Map<number, Promise<Proved>>();
  private readonly checkpoints = new Map<string, Promise<SignedCheckpoint>>();
  /** By rising index, and used up from the end. */
  private guesses: number[] | undefined;

  constructor(
    private readonly seal: ProvedEntry,
    private readonly chain: Chain,
    private readonly log: LogReader,
    private readonly trust: Trust,
  ) {}

  async fetch(index: number): Promise<Proved> {
    if (!this.ahead.has(index)) {
      const guesses =
        index === this.seal.entry.previous ? [] : (this.guesses ??= await this.listMarks(index));
      while (guesses.length > 0 && guesses.at(-1)! >= index) guesses.pop();
      this.ahead.clear();
      this.checkpoints.clear();
      for (const wanted of [index, ...guesses.slice(1 - MARK_CONCURRENCY)]) {
        this.ahead.set(wanted, this.prove(wanted));
      }
      // A guess that fails matters only if `previous` leads to it.
      await Promise.allSettled(this.ahead.values());
    }
    return this.ahead.get(index)!;
  }

  private async listMarks(latest: number): Promise<number[]> {
    const { recorder, run } = this.seal.entry;
    const pages = Math.ceil((this.chain.events + 1) / PAGE_SIZE);
    const { entries } = await listPages(this.log, { recorder, run }, pages, {
      keep: ({ index }) => index < latest,
      stop: ({ index }) => index >= latest,
    });
    return entries.map(({ index }) => index).sort((a, b) => a - b);
  }

  private async prove(index: number): Promise<Proved> {
    const receipt = await this.log.readEntry(index);
    if (receipt === undefined) throw new ProblemError({ kind: 'log_lacks_entry', index });
    if (receipt.index !== index)
      throw misbehaved({ kind: 'wrong_entry_served', index: receipt.index, asked: index });
    let checkpoint = this.checkpoints.get(receipt.checkpoint);
    if (checkpoint === undefined) {
      this.checkpoints.set(receipt.checkpoint, (checkpoint = this.linkToSeal(receipt.checkpoint)));
    }
    const linked = await checkpoint;
    return checkEvidence({ kind: 'mark', index }, () => proveEntry(receipt, linked));
  }

  /** It needs no quorum of its own: once consistent, the seal's checkpoint vouches for every entry before the seal. */
  private async linkToSeal(note: string): Promise<SignedCheckpoint> {
    const sealed = this.seal.checkpoint;
    const checkpoint = checkEvidence({ kind: 'mark_checkpoint' }, () =>
      verifyCheckpointSignatures(note, this.trust),
    );
    if (checkpoint.origin !== sealed.origin) {
      throw new ProblemError({
        kind: 'marks_in_other_log',
        found: checkpoint.origin,
        expected: sealed.origin,
      });
    }
    const [older, newer] = checkpoint.size <= sealed.size ? [checkpoint, sealed] : [sealed, checkpoint];
    const needsProof = older.size > 0 && older.size < newer.size;
    const proof = needsProof ? await this.log.readConsistency(older.size, newer.size) : [];
    if (proof === undefined) throw new ProblemError({ kind: 'log_lacks_size', size: newer.size });
    checkEvidence(
      { kind: 'mark_consistency', size: checkpoint.size, treeHash: toBase64(checkpoint.hash) },
      () => verifyConsistency(older, newer, proof),
    );
    return checkpoint;
  }
}
