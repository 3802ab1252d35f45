import type { Problem, ProblemCode, Standing } from '../problems/problem.js';
import type { TrustFileFacts, Unchecked } from '../problems/unchecked.js';
import type { RecordingFacts, RunCaveat } from '../recording-facts.js';
import type { ErasureFacts, ValueCounts } from '../verdict.js';

/** The worst first. `unknown`: the audit could not tell. */
export const RUN_STATUSES = [
  'altered',
  'missing',
  'unanchored',
  'open',
  'withheld',
  'erased',
  'unknown',
  'genuine',
] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];
/** Only a hidden run can have these. */
export const VALUE_STATUSES = ['withheld', 'erased'] as const;
type ValueStatus = (typeof VALUE_STATUSES)[number];

/** What shows that a bundle is, or stands in for, a run. */
export type MatchedBy = 'name' | 'receipt' | 'content' | 'manifest' | 'root' | 'claimed_root' | 'marks';

/** An observed, recovered or abandoned run keeps its status, so show that beside it. */
export interface AuditedRun extends RecordingFacts {
  /** Null for an unnamed seal, and for a bundle that belongs to no run. */
  readonly run: string | null;
  readonly bundle: string | null;
  readonly status: RunStatus;
  /** Of the first cause, unless it is genuine. */
  readonly code?: ProblemCode;
  readonly message?: string;
  /** All the causes. Absent if it is genuine. */
  readonly problems?: readonly Problem[];
  readonly matchedBy?: MatchedBy;
  /** Of the seal or, for a run that has none, of its last mark. The time is the log's word. */
  readonly index?: number;
  readonly time?: string;
  readonly sealedRoot?: string;
  /** Recomputed from the bundle. */
  readonly root?: string;
  /** For a run that fits its seal and marks: `bundle` if the seal pins the manifest. */
  readonly covers?: 'root' | 'bundle';
  /** Null for no policy. Absent where there is no bundle, or its run was changed. */
  readonly policyDigest?: string | null;
  readonly marks?: number;
  /** Of a hidden run that fits its seal and marks: this bundle's values, and the erasures that count. */
  readonly values?: ValueCounts;
  readonly erasures?: readonly ErasureFacts[];
  /** Of a bundle that is itself an erasure: the root that it names. */
  readonly erases?: string;
  readonly notes: readonly string[];
}

/** How far the audit saw. */
export interface AuditedCheckpoint {
  readonly origin: string;
  readonly size: number;
  /** In base64. */
  readonly treeHash: string;
  readonly lastEntryTime?: string;
  readonly witnessedTime?: string;
  readonly trustFile: TrustFileFacts;
}

/** Plain data. Its texts may hold a bundle's own words: escape them for a terminal or a page. */
export interface AuditReport {
  readonly ok: boolean;
  readonly standing: Standing;
  readonly code?: ProblemCode;
  readonly message?: string;
  readonly recorder: string;
  readonly checkpoint: AuditedCheckpoint;
  /** How many of the log's first entries were not read, since an index stood for them. */
  readonly indexedEntries?: number;
  /** A caveat is no status: it counts rows of any status, and is absent if there are none. `withheld` and `erased` are there if any run is hidden. */
  readonly summary: Readonly<
    Record<Exclude<RunStatus, ValueStatus>, number> & Partial<Record<ValueStatus | RunCaveat, number>>
  >;
  /** Of the genuine and the erased runs, less the erasures themselves. The commonest comes first. */
  readonly policies: readonly { readonly policyDigest: string | null; readonly runs: number }[];
  /** In the order of the log, then the bundles that belong to no run. */
  readonly runs: readonly AuditedRun[];
  /** Bundles with nothing wrong, whose runs lie outside the window. */
  readonly outside: readonly AuditedRun[];
  /** What is wrong with the log itself. */
  readonly problems: readonly Problem[];
  /** What a pass leaves open. Empty for a failure. */
  readonly unchecked: readonly Unchecked[];
}
