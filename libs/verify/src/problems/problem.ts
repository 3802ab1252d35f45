// What can be wrong, as data. Codes and standings are permanent; details are for front ends to word, and may change.
import type { AnchorErrorCode, LogUnavailableCode } from '#anchor';
import type { BundleErrorCode, FindingCode } from '#bundle';
import type { TlogErrorCode } from '#tlog';

/** How a verdict, or one problem in it, stands. The command line exits with 0, 1, 2 and 3, in this order. */
export type Standing = 'holds' | 'against' | 'wrong_use' | 'could_not_tell';

export const STANDINGS = {
  usage: 'wrong_use',
  malformed_time: 'wrong_use',
  no_trust_file: 'wrong_use',
  no_log_url: 'wrong_use',
  unauthorized: 'wrong_use',
  no_receipt: 'could_not_tell',
  incomplete_receipt: 'could_not_tell',
  not_sealed: 'could_not_tell',
  too_many_seals: 'could_not_tell',
  marks_unavailable: 'could_not_tell',
  erasure_unchecked: 'could_not_tell',
  stale_checkpoint: 'could_not_tell',
  missing_bundle: 'against',
  never_sealed: 'against',
  not_anchored: 'against',
  not_a_seal: 'against',
  root_mismatch: 'against',
  manifest_mismatch: 'against',
  no_manifest: 'against',
  unexpected_root: 'against',
  wrong_origin: 'against',
  wrong_recorder: 'against',
  wrong_run: 'against',
  wrong_recorder_key: 'against',
  unsigned_entry: 'against',
  wrong_policy: 'against',
  too_late: 'against',
  mark_off_chain: 'against',
  mark_past_end: 'against',
  values_withheld: 'against',
  values_erased: 'against',
  time_ahead: 'against',
  log_misbehaved: 'against',
} as const satisfies Record<string, Standing>;

export type VerifyErrorCode = keyof typeof STANDINGS;

export type ProblemCode =
  | VerifyErrorCode
  | BundleErrorCode
  | FindingCode
  | TlogErrorCode
  | AnchorErrorCode
  | LogUnavailableCode;

export interface Problem {
  readonly code: ProblemCode;
  readonly message: string;
  readonly standing: Exclude<Standing, 'holds'>;
  /** The facts that `message` states; not stable. It may be absent, as for wrong options or what could not be read. */
  readonly detail?: ProblemDetail | FindingDetail;
}

/** The bundle reader words these itself. `file` is as it is in the bundle: escape it before printing. */
interface FindingDetail {
  readonly kind: 'finding';
  readonly file?: string;
  /** A usual accident that explains a changed file. */
  readonly change?: string;
}

/** Times are RFC 3339, and `receipt` is the name that a receipt was given. */
export type ProblemDetail = Readonly<
  SealDetail | DemandDetail | MarkDetail | ValueDetail | LogDetail | AuditDetail
>;

export interface EntryFacts {
  readonly index: number;
  readonly time: string;
  readonly recorder: string;
  readonly run?: string;
  /** Only a mark has it. */
  readonly events?: number;
  readonly root: string;
  readonly manifest?: string;
}

/** Where a mirror ends. What it lacks may have been logged since. */
export interface MirrorExtent {
  readonly location: string;
  readonly size: number;
  readonly lastEntryTime?: string;
}

/** A proved entry that is no seal of the bundle. */
export type SealMismatch = {
  entry: EntryFacts;
  /** What proved the entry. Absent in an audit, which reads the whole log. */
  source?: 'receipt' | 'log';
  receipt?: string;
  /** In an audit: the seal of another run, which the bundle does fit. */
  fits?: EntryFacts;
} & (
  | { kind: 'not_a_seal' }
  | { kind: 'root_mismatch'; root: string; statedRoot?: string }
  | { kind: 'manifest_mismatch'; manifest?: string; change?: string }
);

type SealDetail =
  | SealMismatch
  | { kind: 'not_sealed' | 'no_receipt' | 'no_log_url' }
  | { kind: 'incomplete_receipt'; receipt?: string }
  | { kind: 'not_anchored'; root: string; recorder?: string; run?: string; mirrors: readonly MirrorExtent[] }
  | { kind: 'too_many_seals'; limit: number };

/** `change`, here and above, is a usual accident that explains the difference, such as other line ends. */
type DemandDetail =
  | { kind: 'wrong_origin' | 'wrong_recorder' | 'unexpected_root'; found: string; expected: string }
  | { kind: 'wrong_run'; recorder: string; found?: string; expected: string }
  | { kind: 'wrong_recorder_key'; found: string; keysDemanded: number }
  | { kind: 'wrong_policy'; found?: string; expected: string; change?: string }
  | { kind: 'too_late'; time: string; witnessedTime?: string; before: string }
  | { kind: 'unsigned_seal' | 'no_manifest' }
  | { kind: 'unsigned_mark'; index: number; recorder: string };

type MarkDetail =
  | { kind: 'mark_off_chain'; entry: EntryFacts }
  | { kind: 'mark_past_end'; entry: EntryFacts; events: number }
  | { kind: 'marks_without_url' }
  | { kind: 'marks_required'; hasBundle: boolean }
  | { kind: 'too_many_marks'; limit: number }
  | { kind: 'bad_mark_proofs'; file?: string; fault: MarkProofsFault; triedLog?: boolean }
  | { kind: 'marks_in_other_log'; found: string; expected: string }
  | { kind: 'marks_not_fetched'; cause: Problem };

/** Why a file of proofs is of no use. It says nothing of the run. */
export type MarkProofsFault = Readonly<
  | { kind: 'other_format' | 'other_seal' | 'too_long' | 'unreadable' | 'runs_on' }
  | { kind: 'cut_short' | 'not_proved'; index: number }
>;

/** `demanded`: by `requireValues`, where an audit always wants them. */
type ValueDetail =
  | { kind: 'values_withheld' | 'erasure_unchecked'; withheld: number; total: number; demanded?: boolean }
  | { kind: 'values_erased'; erased: number; total: number };

type LogDetail =
  | { kind: 'log_misbehaved'; fault: LogFault }
  | { kind: 'not_accepted'; evidence: Evidence; cause: Problem; isKeyUnlisted?: true }
  | { kind: 'no_checkpoint'; location: string }
  | { kind: 'log_lacks_entry'; index: number }
  | { kind: 'log_lacks_size'; size: number }
  | DateDetail;

/** `spoilsWindow`: an audit was limited to a window of time, which the log's dates then cannot settle. */
export type DateDetail = { index: number; time: string; spoilsWindow?: boolean } & (
  | { kind: 'dated_after_cosignatures'; witnessedTime: string }
  | { kind: 'dated_after_now'; now: string }
);

/** `sameRoot` is a seal that stands for another bundle, and `sameContents` a bundle that stands for another run. */
type AuditDetail =
  | { kind: 'missing_bundle'; entry: EntryFacts; sameContents?: string }
  | { kind: 'never_sealed'; entry: EntryFacts; bundle?: { events: number; marked: number; isShort: boolean } }
  | { kind: 'outside_prefix'; entry: EntryFacts; runPrefix: string }
  | { kind: 'no_seal' | 'no_seal_yet'; recorder: string; root: string; sameRoot?: EntryFacts }
  | { kind: 'run_has_unsigned_mark'; index: number }
  | { kind: 'bad_recorder_signature'; index: number; cause: Problem }
  | { kind: 'sealed_past_checkpoint'; entry: EntryFacts }
  | { kind: 'checkpoint_behind_receipt'; location: string; size: number; index: number }
  | { kind: 'checkpoint_behind_index'; location: string; size: number; indexedSize: number }
  | { kind: 'checkpoint_before_window'; location: string; witnessedTime: string };

/** What a proof was checked for. */
export type Evidence = Readonly<
  | { kind: 'receipt'; receipt?: string }
  | { kind: 'entry' | 'mark'; index: number }
  | { kind: 'checkpoint'; location: string }
  | { kind: 'mark_checkpoint' }
  | { kind: 'mark_consistency'; size: number; treeHash: string }
>;

/** How a log contradicts its rules or itself. */
export type LogFault = Readonly<
  | { kind: 'wrong_seal_served'; index: number; root: string }
  | { kind: 'wrong_entry_served'; index: number; asked: number }
  | { kind: 'unproved_entry' | 'malformed_entry' | 'malformed_entry_of_recorder'; index: number }
  | { kind: 'previous_not_earlier'; index: number; previous: number }
  | { kind: 'previous_not_a_mark'; index: number; previous: number; recorder: string; run?: string }
  | { kind: 'mark_twice_in_chain'; events: number }
  | { kind: 'wrong_previous'; entry: EntryFacts; found?: number; expected?: number }
  | {
      kind: 'slot_filled_twice' | 'mark_after_seal' | 'time_backwards';
      entry: EntryFacts;
      earlierIndex: number;
    }
  | { kind: 'bad_recorder_signature'; index: number; cause: Problem }
  | { kind: 'fork'; receipt?: string }
  | { kind: 'fork_from_index'; size: number; treeHash: string }
>;
