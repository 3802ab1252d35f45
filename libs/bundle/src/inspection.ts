// What `inspectBundle` finds.
import type { Finding } from './findings.js';
import type { Openings } from './hidden/commitment.js';
import type { HiddenValues } from './hidden/openings.js';
import type { AnsweredStep } from './pair-steps.js';
import type { Manifest, Meta, Mode, TraceEvent } from './records.js';

export interface CallCounts {
  readonly executed: number;
  readonly blocked: number;
  readonly phantom: number;
}

export interface ApprovalCounts {
  readonly approved: number;
  readonly denied: number;
}

export interface RunRecords {
  readonly meta: Meta;
  /** Absent in a trace bundle. */
  readonly manifest?: Manifest;
  /** An agent bundle's steps, each with its ops: the order of the chain. */
  readonly steps: readonly AnsweredStep[];
  /** A trace bundle's lines. */
  readonly traceEvents: readonly TraceEvent[];
  /** The true ones. Present in a hidden run, and in no other. */
  readonly openings?: Openings;
}

export interface Inspection {
  readonly kind: 'agent' | 'trace';
  /** Recomputed, in lowercase hex. */
  readonly root: string;
  /** What the bundle's root file says, if that is a root. Where it is not `root`, there is a finding. */
  readonly claimedRoot?: string;
  /** SHA-256 of the bytes of witness_manifest.json, in hex; a trace bundle has none. */
  readonly manifestHash?: string;
  /** No finding is more than a note. */
  readonly intact: boolean;
  /** The most severe first. */
  readonly findings: readonly Finding[];
  /** From the manifest, outside the root: escape it before printing. */
  readonly agent?: string;
  /** Outside the root; absent in a trace bundle. */
  readonly mode?: Mode;
  /** The one that the root covers. Cogitator takes any text here: escape it before printing. */
  readonly policyDigest?: string;
  readonly calls: CallCounts;
  /** How many of the executed calls ended as `drop`, with no fault injected, if any did. Their tools may have run. */
  readonly dropped?: number;
  /** Absent if the run has no approval step. */
  readonly approvals?: ApprovalCounts;
  /** The bundle was made from the journal of a run that did not end. Outside the root. */
  readonly recovered?: true;
  /** The run was sealed because its agent fell silent or its collector stopped. Outside the root. */
  readonly abandoned?: true;
  /** The whole run was reported after the fact, so nothing could stop a call. The root covers this. */
  readonly observed?: true;
  /** In any other run, how many of the executed calls were reported only after they had run, if any were. */
  readonly observedCalls?: number;
  /** Present if the run was recorded with hidden values. The root covers that. */
  readonly hidden?: HiddenValues;
  /** Steps and ops, or the lines of a trace. */
  readonly events: number;
  /** The chain's state in hex after that many events, as in a mark; undefined past the last. */
  readonly stateAt: (events: number) => string | undefined;
  readonly records?: RunRecords;
}
