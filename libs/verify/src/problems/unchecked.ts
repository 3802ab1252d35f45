import { demandsWitnesses, trustFiles, type SignedCheckpoint, type Trust, type TrustFile } from '#tlog';
import { counted, describeValues } from './describe.js';
import type { Wording } from './wording.js';

/** One of the trust files. */
export interface TrustFileFacts {
  /** Its place among those given, from 0. */
  readonly index: number;
  readonly name?: string;
}

/** Something that bears on a pass, and was not checked. */
export type UncheckedFacts = Readonly<
  | { name: 'time' | 'marks' | 'log' | 'runs' }
  | { name: 'witnesses'; demandedBy: TrustFileFacts; acceptedBy: TrustFileFacts }
  | { name: 'mark_keys' | 'unlisted'; count: number }
  // An audit counts the runs of which only the root is covered.
  | { name: 'files'; count?: number }
  // Nothing shows how such a run ended. An audit counts the runs, and adds up their calls that ended as `drop`.
  | { name: 'recovered' | 'abandoned'; count?: number; dropped: number }
  // No policy had a say: in a whole run, which an audit counts, or in this many calls of other runs.
  | { name: 'observed'; count?: number }
  | { name: 'observed_calls'; count: number }
  // Of a hidden run's values. An audit counts the runs that it allowed, and the erasures of runs that it did not see.
  | { name: 'withheld' | 'erased'; count: number; total: number }
  | { name: 'erased_runs' | 'erasures'; count: number }
  // The values that a logged erasure names, and that are still here. An audit counts the bundles that have any.
  | { name: 'not_erased' | 'not_erased_runs'; count: number }
  // What the pass of an erasure leaves open, where values count as erased by it.
  | { name: 'erasure'; cause: Unchecked }
  | { name: 'entries'; size: number; provedSize: number }
  | { name: 'entries'; size: number; witnessedTime: string }
>;

/** Show it beside the pass, and not in green. `message` is a clause that can follow "but". */
export type Unchecked = UncheckedFacts & { readonly message: string };

export function toUnchecked(facts: UncheckedFacts, wording: Wording): Unchecked {
  return { ...facts, message: describeUnchecked(facts, wording) };
}

function describeUnchecked(facts: UncheckedFacts, { option }: Wording): string {
  switch (facts.name) {
    case 'recovered': {
      const journal = (facts.count ?? 1) === 1 ? 'its journal' : 'their journals';
      return `${runsWere(facts.count)} recovered from ${journal} and ${mayBeIncomplete(facts.dropped)}`;
    }
    case 'abandoned':
      return `${runsWere(facts.count)} abandoned and ${mayBeIncomplete(facts.dropped)}`;
    case 'observed':
      return `${runsWere(facts.count)} observed, not gated`;
    case 'observed_calls':
      return describeObservedCalls(facts.count);
    case 'withheld':
    case 'erased':
      return `${describeValues(facts.count, facts.total)} ${facts.name}`;
    case 'not_erased':
      return `${counted(facts.count, 'value')} that a logged erasure names ${facts.count === 1 ? 'is' : 'are'} still here`;
    case 'not_erased_runs':
      return `values that a logged erasure names are still here, in ${counted(facts.count, 'bundle')}`;
    case 'erasure':
      return `as for an erasure, ${facts.cause.message}`;
    case 'erased_runs':
      return `values of ${counted(facts.count, 'run')} are erased`;
    case 'erasures':
      return `${counted(facts.count, 'erasure')} ${facts.count === 1 ? 'is of a run that was' : 'are of runs that were'} not audited`;
    case 'witnesses':
      return (
        `no witness vouches for it, though ${describeFile(facts.demandedBy)} demands them for this log ` +
        `(it passes by ${describeFile(facts.acceptedBy)}, which has "quorum none")`
      );
    case 'time':
      return "that it is older than demanded is only the log's word";
    case 'marks':
      return 'its marks were not checked';
    case 'mark_keys':
      return `a key that was not demanded signed ${counted(facts.count, 'mark')}`;
    case 'files':
      return facts.count === undefined
        ? 'only what the root covers was checked'
        : `only the root is covered for ${counted(facts.count, 'run')}`;
    case 'unlisted':
      return `nothing covers ${counted(facts.count, 'unlisted file')}`;
    case 'log':
      return `the seal was taken from its receipt, and not looked up in ${option('log')}`;
    case 'runs':
      return 'the log dates no run within the window, so none was audited';
    case 'entries':
      return 'provedSize' in facts
        ? `only ${facts.size} entries were read, and a receipt shows that there are ${facts.provedSize}`
        : `the window was seen only as far as ${facts.witnessedTime}`;
  }
}

function runsWere(count: number | undefined): string {
  return count === undefined ? 'the run was' : `${counted(count, 'run')} ${count === 1 ? 'was' : 'were'}`;
}

function mayBeIncomplete(dropped: number): string {
  return `may be incomplete${dropped === 0 ? '' : ` (${describeDropped(dropped)})`}`;
}

export function describeObservedCalls(count: number): string {
  return `${counted(count, 'call')} ${count === 1 ? 'was' : 'were'} observed, not gated`;
}

export function describeDropped(count: number): string {
  return `${counted(count, 'call')} ended as "drop", and ${count === 1 ? 'its tool' : 'their tools'} may have run`;
}

function describeFile({ index, name }: TrustFileFacts): string {
  return name === undefined ? `trust file ${index + 1}` : `the trust file ${name}`;
}

export function trustFileFacts(file: TrustFile, trust: Trust): TrustFileFacts {
  return { index: trustFiles(trust).indexOf(file), name: file.name };
}

/** One file whole is enough, even with `quorum none`. But whoever also gave a stricter one may be counting on it. */
export function uncheckedWitnesses(checkpoint: SignedCheckpoint, trust: Trust): UncheckedFacts[] {
  if (checkpoint.witnessedAt !== undefined) return [];
  const strict = trustFiles(trust).find(
    (file) => demandsWitnesses(file) && file.logs.some(({ key }) => key.name === checkpoint.origin),
  );
  if (strict === undefined) return [];
  const [demandedBy, acceptedBy] = [trustFileFacts(strict, trust), trustFileFacts(checkpoint.trust, trust)];
  return [{ name: 'witnesses', demandedBy, acceptedBy }];
}
