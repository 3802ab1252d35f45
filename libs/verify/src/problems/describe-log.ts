// The words for a log's entries and proofs, and for what is wrong with them.
import type { DateDetail, EntryFacts, Evidence, LogFault, MirrorExtent } from './problem.js';

export function describeRun({ recorder, run }: Pick<EntryFacts, 'recorder' | 'run'>): string {
  return run === undefined ? `an unnamed run of ${recorder}` : `run ${recorder}/${run}`;
}

export function describeMark({ events, time, index }: EntryFacts): string {
  return `marked after ${events} events at ${time} (entry ${index})`;
}

export function describeSeal(seal: EntryFacts): string {
  return `${describeRun(seal)} was sealed at ${seal.time} (entry ${seal.index})`;
}

export function describeReceipt(name: string | undefined): string {
  return name === undefined ? 'the receipt' : `the receipt ${name}`;
}

export function describeMirror({ location, size, lastEntryTime }: MirrorExtent): string {
  return `the mirror ${location} ends after ${size} entries${lastEntryTime === undefined ? '' : `, at ${lastEntryTime}`}`;
}

export function describeDate(detail: DateDetail): string {
  const cause =
    detail.kind === 'dated_after_cosignatures'
      ? `witnesses had cosigned it by ${detail.witnessedTime}: the log's clock was ahead, or theirs behind; tell the log's operator`
      : `the time here is ${detail.now}: the log's clock was ahead, or this machine's clock is behind; check this clock, and then tell the log's operator`;
  const window = detail.spoilsWindow
    ? '; the dates from there on do not say which runs lie in the window, so audit without one'
    : '';
  return `entry ${detail.index} is dated ${detail.time}, but ${cause}${window}`;
}

export function describeFault(fault: LogFault): string {
  switch (fault.kind) {
    case 'wrong_seal_served':
      return `asked for a seal of root ${fault.root}, it gave entry ${fault.index}, which is not one that fits`;
    case 'wrong_entry_served':
      return `asked for entry ${fault.asked}, it gave entry ${fault.index}`;
    case 'unproved_entry':
      return `it lists an entry ${fault.index} that it does not prove`;
    case 'malformed_entry':
      return `entry ${fault.index} is malformed`;
    case 'malformed_entry_of_recorder':
      return `entry ${fault.index} names this recorder, but is malformed`;
    case 'previous_not_earlier':
      return `entry ${fault.index} names entry ${fault.previous} as its previous mark, which does not come before it`;
    case 'previous_not_a_mark':
      return `entry ${fault.index} names entry ${fault.previous} as its previous mark, which is not a mark of ${describeRun(fault)}`;
    case 'mark_twice_in_chain':
      return `it holds two marks of this run after ${fault.events} events`;
    case 'wrong_previous':
      return `entry ${fault.entry.index} gives ${fault.found ?? 'none'} as the previous mark of ${describeRun(fault.entry)}, which is ${fault.expected ?? 'none'}`;
    case 'slot_filled_twice': {
      const { entry, earlierIndex } = fault;
      const what = entry.events === undefined ? 'sealed twice' : `marked twice after ${entry.events} events`;
      return `${describeRun(entry)} is ${what}, by entries ${earlierIndex} and ${entry.index}`;
    }
    case 'mark_after_seal':
      return `entry ${fault.entry.index} marks ${describeRun(fault.entry)} after its seal, entry ${fault.earlierIndex}`;
    case 'time_backwards':
      return `entry ${fault.entry.index} is dated before entry ${fault.earlierIndex}`;
    case 'bad_recorder_signature':
      return `it accepted entry ${fault.index}, though ${fault.cause.message}`;
    case 'fork':
      return `it has forked: ${describeReceipt(fault.receipt)} proves a history that the audited checkpoint does not hold`;
    case 'fork_from_index':
      return `it has forked: the index is of a history (size ${fault.size}, tree hash ${fault.treeHash}) that the audited checkpoint does not hold`;
  }
}

export function describeEvidence(evidence: Evidence): string {
  switch (evidence.kind) {
    case 'receipt':
      return describeReceipt(evidence.receipt);
    case 'entry':
    case 'mark':
      return `the log's proof of ${evidence.kind} ${evidence.index}`;
    case 'checkpoint':
      return `the checkpoint of ${evidence.location}`;
    case 'mark_checkpoint':
      return "a mark's checkpoint";
    case 'mark_consistency':
      return `a mark's checkpoint (size ${evidence.size}, tree hash ${evidence.treeHash}), which may be from a fork of the log,`;
  }
}
