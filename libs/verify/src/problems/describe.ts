// The sentence for each problem. It states the facts, and takes from the `Wording` all that names a control.
import { JOURNAL_FILE, MANIFEST_FILE } from '#bundle';
import { quote } from '#tlog';
import {
  describeDate,
  describeEvidence,
  describeFault,
  describeMark,
  describeMirror,
  describeReceipt,
  describeRun,
  describeSeal,
} from './describe-log.js';
import type { MarkProofsFault, ProblemDetail, SealMismatch } from './problem.js';
import { hasRecorderInFront } from './remedy.js';
import type { Wording } from './wording.js';

const UNLISTED_KEY =
  'If so, add that key to the trust file: a log that has changed its key needs both, one for what it signed before and one for since';

type Detail<Kind extends ProblemDetail['kind']> = ProblemDetail & { kind: Kind };

export function describeProblem(detail: ProblemDetail, wording: Wording): string {
  const { option, notAsked, next, lacks = [] } = wording;
  const marksUnavailable = (cause: string): string =>
    `the run has marks, which could not be fetched (${cause})` +
    (lacks.includes('offline') ? '' : `; ${next.skipMarks} to leave them unchecked`);

  switch (detail.kind) {
    case 'not_sealed':
      return (
        `it has a ${JOURNAL_FILE} and no ${MANIFEST_FILE}, as when a recorder ends or its disk fills while it seals; ` +
        'if the run is your own, "holdfast recover" finishes it'
      );
    case 'no_receipt':
      return `there is no receipt, and ${notAsked.offline}; ${next.giveReceiptOrGoOnline}`;
    case 'no_log_url':
      return `there is no receipt, and ${notAsked.noUrl}; ${next.giveReceiptOrLog}`;
    case 'incomplete_receipt':
      return (
        `${describeReceipt(detail.receipt)} is empty or cut short, as a full disk leaves it, and proves nothing either way; ` +
        'verify without it, or get it again from whoever anchored the run'
      );
    case 'not_anchored':
      return `not anchored: ${describeAbsentSeal(detail)}`;
    case 'too_many_seals':
      return (
        `more than ${detail.limit} entries have this root, and none of those read fits; give the receipt` +
        (lacks.includes('recorder')
          ? ''
          : `, or narrow the search with ${option('recorder')} and ${option('run')}`)
      );
    case 'not_a_seal':
    case 'root_mismatch':
    case 'manifest_mismatch': {
      const { source, receipt, fits } = detail;
      const shownBy = source && `${source === 'log' ? 'the log' : describeReceipt(receipt)} shows that `;
      const other = fits && `; it holds the bundle with which ${describeSeal(fits)}`;
      return `${shownBy ?? ''}${describeMismatch(detail)}${other ?? ''}`;
    }

    case 'wrong_origin':
      return `the seal is in the log ${quote(detail.found)}, not ${quote(detail.expected)}`;
    case 'wrong_recorder':
      return `the seal is by recorder ${detail.found}, not ${detail.expected}`;
    case 'wrong_run':
      if (hasRecorderInFront(detail)) {
        return (
          `${option('run')} begins with the recorder's name, ${detail.recorder}/, which is not part of this run's name; ` +
          `if you meant the run that is sealed here, give it as ${detail.found}`
        );
      }
      return `the seal is of ${describeRun({ recorder: detail.recorder, run: detail.found })}, not of run ${detail.expected}`;
    case 'wrong_recorder_key':
      return `the seal is signed by key ${detail.found}, not by ${detail.keysDemanded === 1 ? 'the demanded one' : 'any of those demanded'}`;
    case 'unsigned_seal':
      return `the seal is unsigned, so its recorder is only the log's word; ${option('recorderKey')} needs a signature`;
    case 'unsigned_mark':
      return `the mark at entry ${detail.index} is unsigned, though ${detail.recorder} signs; ${option('recorderKey')} needs a signature`;
    case 'no_manifest':
      return `the seal covers the root alone, and ${option('requireManifest')} needs one that covers the files too`;
    case 'unexpected_root':
      return `root ${detail.expected} was expected, but this bundle has root ${detail.found}`;
    case 'wrong_policy': {
      const { found, expected, change } = detail;
      if (found === undefined) return `the run had no policy, but one with digest ${expected} is demanded`;
      const cause = change ? `: ${change}, and a digest covers the exact bytes` : '';
      return `the run's policy has digest ${quote(found)}, but the file given has ${expected}${cause}`;
    }
    case 'too_late': {
      const when =
        detail.witnessedTime === undefined
          ? `the log dates the seal ${detail.time}`
          : `the witnesses vouch for the seal only from the second that begins at ${detail.witnessedTime}`;
      return `${when}, which is not before ${detail.before}`;
    }

    case 'mark_past_end':
      return `the run was ${describeMark(detail.entry)}, but the bundle has only ${detail.events}: it was cut short`;
    case 'mark_off_chain': {
      const changed =
        detail.entry.events === 0
          ? 'its witnessed metadata was'
          : 'those events, or its witnessed metadata, were';
      return `the run was ${describeMark(detail.entry)} in another state than the bundle gives: ${changed} rewritten`;
    }
    case 'marks_without_url':
      return marksUnavailable(notAsked.noUrlForMarks);
    case 'marks_not_fetched':
      return marksUnavailable(detail.cause.message);
    case 'marks_required': {
      const cause = detail.hasBundle
        ? `no file of their proofs came with the bundle, and ${notAsked.offline}`
        : 'there is no chain of events to compare them with';
      return `the run has marks, which ${option('requireMarks')} needs checked, but ${cause}`;
    }
    case 'too_many_marks':
      return `the proofs of the run's marks would take more than ${detail.limit / 2 ** 20} MiB; check them against the log or a mirror`;
    case 'bad_mark_proofs': {
      const orLog = detail.triedLog ? ', and they could not be fetched from the log either' : '';
      return (
        `the run's marks were not checked: ${describeMarkProofs(detail.file, detail.fault)}${orLog}; ` +
        'that says nothing against the run'
      );
    }
    case 'marks_in_other_log':
      return `the seal is in the log ${quote(detail.expected)}, but ${quote(detail.found)} answered; ${next.askLogOfSeal}`;

    case 'values_withheld': {
      const demand = detail.demanded
        ? `, and ${option('requireValues')} needs each shown or erased`
        : ', and named by no logged erasure';
      return `${describeValues(detail.withheld, detail.total)} withheld${demand}`;
    }
    case 'erasure_unchecked':
      return `${describeValues(detail.withheld, detail.total)} gone, and the erasure that may account for that could not be checked`;
    case 'values_erased':
      return `${describeValues(detail.erased, detail.total)} erased, which whoever has the recorder's credential can do`;

    case 'log_misbehaved':
      return `the log misbehaves: ${describeFault(detail.fault)}; tell its operator`;
    case 'not_accepted':
      return (
        `${describeEvidence(detail.evidence)} is not accepted: ${detail.cause.message}` +
        (detail.isKeyUnlisted ? `. ${UNLISTED_KEY}` : '')
      );
    case 'no_checkpoint':
      return `${detail.location} has no checkpoint, so it is neither a log nor a mirror of one; check ${option('log')}`;
    case 'log_lacks_entry':
    case 'log_lacks_size': {
      const lack = 'size' in detail ? `has not reached size ${detail.size}` : `has no entry ${detail.index}`;
      return `the log ${lack}, though the seal's checkpoint says otherwise: it is behind, or has lost entries`;
    }
    case 'dated_after_cosignatures':
    case 'dated_after_now':
      return describeDate(detail);

    case 'missing_bundle': {
      const { entry, sameContents } = detail;
      const alike =
        sameContents === undefined
          ? ''
          : `; ${sameContents} has the same contents, but stands for another run`;
      return `${describeSeal(entry)} with root ${entry.root}, but has no bundle here${alike}`;
    }
    case 'never_sealed': {
      const { entry, bundle } = detail;
      const covered =
        bundle && `; its marks vouch for the first ${bundle.marked} of the bundle's ${bundle.events} events`;
      const lost = bundle?.isShort ? ', and show that the run went on past them' : '';
      return `it was last ${describeMark(entry)}, and has no seal${covered ?? ''}${lost}`;
    }
    case 'outside_prefix':
      return `${describeSeal(detail.entry)} with this root, but its name does not begin with ${detail.runPrefix}/`;
    case 'no_seal':
    case 'no_seal_yet': {
      const cause = detail.sameRoot
        ? `it has no seal of its own: ${describeSeal(detail.sameRoot)} with this root, but for another bundle`
        : `${detail.recorder} has no seal of root ${detail.root}`;
      return detail.kind === 'no_seal' ? cause : `${cause}, as far as the stale checkpoint shows`;
    }
    case 'run_has_unsigned_mark':
      return `the mark at entry ${detail.index} is unsigned`;
    case 'bad_recorder_signature':
      return `in entry ${detail.index}, ${detail.cause.message}`;
    case 'sealed_past_checkpoint':
      return `its receipt shows that ${describeSeal(detail.entry)}, past the audited checkpoint`;
    case 'checkpoint_behind_receipt':
      return (
        `the checkpoint of ${detail.location} has ${detail.size} entries, but a receipt proves entry ${detail.index}: ` +
        'it is behind, or the log has lost entries; audit against a newer one'
      );
    case 'checkpoint_behind_index':
      return (
        `the checkpoint of ${detail.location} has ${detail.size} entries, but the index is of an audit that saw ${detail.indexedSize}: ` +
        'it is behind, or the log has lost entries; audit against a newer one'
      );
    case 'checkpoint_before_window':
      return `the checkpoint of ${detail.location} was witnessed at ${detail.witnessedTime}, before the window begins; audit against a newer one`;
  }
}

export function describeAbsentSeal({ root, recorder, run, mirrors }: Detail<'not_anchored'>): string {
  const orRun =
    recorder === undefined || run === undefined ? '' : `, nor of ${describeRun({ recorder, run })}`;
  const orLater = mirrors.map((mirror) => `; ${describeMirror(mirror)}, and shows no later seal`).join('');
  return `the log shows no seal of root ${root}${orRun}; the run was never anchored there, or was changed since${orLater}`;
}

function describeMismatch(mismatch: SealMismatch): string {
  const { entry, source } = mismatch;
  switch (mismatch.kind) {
    case 'not_a_seal':
      return (
        `entry ${entry.index} is a mark, not a seal: it shows ${describeRun(entry)} in progress after ${entry.events} events, ` +
        'and a bundle that ends there may have been cut short'
      );
    case 'root_mismatch': {
      const roots = `${describeSeal(entry)} with root ${entry.root}, but the root here is ${mismatch.root}`;
      if (entry.root === mismatch.statedRoot) return `${roots}: the bundle was changed after it was sealed`;
      return source === 'receipt'
        ? `${roots}: the run was replaced, or this is the receipt of another`
        : roots;
    }
    case 'manifest_mismatch': {
      const sealed = `${describeSeal(entry)} with this root and manifest ${entry.manifest}`;
      if (mismatch.manifest === undefined) return `${sealed}, but this bundle has no manifest`;
      const cause =
        mismatch.change ?? `${MANIFEST_FILE} or a file that it names is not the one that was sealed`;
      return `${sealed}, but ${MANIFEST_FILE} hashes to ${mismatch.manifest}${source ? `: ${cause}` : ''}`;
    }
  }
}

export function describeMarkProofs(name: string | undefined, fault: MarkProofsFault): string {
  const file = name ?? 'the file of their proofs';
  switch (fault.kind) {
    case 'other_format':
      return `${file} is empty, or not in a format that this release reads`;
    case 'other_seal':
      return `${file} was not made for this seal`;
    case 'unreadable':
      return `${file} cannot be read`;
    case 'too_long':
      return `${file} is longer than any file of proofs`;
    case 'runs_on':
      return `${file} goes on past the run's first mark`;
    case 'cut_short':
      return `${file} ends before the mark at entry ${fault.index}`;
    case 'not_proved':
      return `${file} does not prove the mark at entry ${fault.index}`;
  }
}

/** The start of a sentence, up to its "is" or "are". */
export function describeValues(count: number, total: number): string {
  return `${count} of ${counted(total, 'hidden value')} ${count === 1 ? 'is' : 'are'}`;
}

export function counted(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** The first few messages as one, with a count of the rest. */
export function joinMessages(problems: readonly { message: string }[], most: number): string {
  const messages = problems.slice(0, most).map(({ message }) => message);
  if (problems.length > most) messages.push(`and ${problems.length - most} more`);
  return messages.join('; ');
}
