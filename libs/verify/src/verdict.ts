import type { CallCounts } from '#bundle';
import type { Problem, ProblemCode, Standing } from './problems/problem.js';
import type { Remedy } from './problems/remedy.js';
import type { TrustFileFacts, Unchecked } from './problems/unchecked.js';
import type { RecordingFacts } from './recording-facts.js';

export type CheckName = 'files' | 'root' | 'seal' | 'demands' | 'marks' | 'values';

export interface Check {
  readonly name: CheckName;
  /** `unknown`: it could not be carried out. `skipped`: it does not apply, or was not asked for. */
  readonly status: 'passed' | 'failed' | 'unknown' | 'skipped';
  /** What passed, or why it was skipped; absent where there are problems. */
  readonly summary?: string;
  readonly problems: readonly Problem[];
}

/** What the proved seal says. Times are RFC 3339, in UTC. */
export interface SealFacts {
  readonly origin: string;
  readonly index: number;
  /** The log's word, unless a recorder key was demanded. */
  readonly recorder: string;
  readonly run?: string;
  /** The key that signed the entry, in base64. */
  readonly recorderKey?: string;
  readonly manifest?: string;
  /** The log's word. */
  readonly time: string;
  /** The earliest time at which the cosignatures dated up to it meet the trust file's quorum. */
  readonly witnessedTime?: string;
  /** The one that accepted the checkpoint. */
  readonly trustFile: TrustFileFacts;
  readonly source: 'receipt' | 'log';
  /** Earlier seals of this root by this recorder, with another manifest. Only a search of the log shows them. */
  readonly earlierSeals?: readonly { index: number; time: string; run?: string; manifest?: string }[];
}

/** What the bundle says of its run. The root covers all of it but `mode`, `recovered` and `abandoned`. */
export interface RunFacts extends RecordingFacts {
  readonly kind: 'agent' | 'trace';
  readonly mode?: 'live' | 'replay';
  /** Null for no policy. */
  readonly policyDigest: string | null;
  readonly calls: CallCounts;
  readonly events: number;
  /** Files in the folder that nothing vouches for. */
  readonly unlisted: readonly string[];
}

export interface MarkFacts {
  /** Whether every mark that the seal leads to was proved and found on the chain. */
  readonly checked: boolean;
  readonly count?: number;
  /** The events that the furthest mark covers. */
  readonly events?: number;
  /** Present if the file of proofs sufficed, so that the log was not asked for them. */
  readonly source?: 'proofs';
}

/** A hidden run's values, by digest. One whose opening is gone is erased if an erasure that counts names it. */
export interface ValueCounts {
  readonly shown: number;
  readonly withheld: number;
  readonly erased: number;
}

/** `values` is how many it names, and `message` why it does not count. The time is the log's word. */
export type ErasureFacts = Readonly<
  // Of the `values` that it names, `remaining` are still in this copy.
  | {
      bundle: string;
      counts: true;
      index: number;
      time: string;
      reason: string;
      values: number;
      remaining?: number;
    }
  | { bundle: string; counts: false; message: string }
>;

/** Plain data. Its texts may hold a bundle's or a log's own words: escape them for a terminal or a page. */
export interface Verdict extends Partial<SealFacts>, Partial<RunFacts> {
  readonly ok: boolean;
  readonly standing: Standing;
  /** Of the worst problem. */
  readonly code?: ProblemCode;
  readonly message?: string;
  /** What to do about it, for a front end to word. More may be added. */
  readonly remedy?: Remedy;
  /** Recomputed; absent if the bundle yields none. */
  readonly root?: string;
  /** A seal of this root, and of no other manifest, is proved. The members of `SealFacts` come with it. */
  readonly anchored: boolean;
  /** Recorder and run were demanded, and the seal has them. Only then does the verdict identify a run. */
  readonly pinned: boolean;
  /** `bundle` when the seal pins the manifest, and every file has the manifest's hash. */
  readonly covers: 'root' | 'bundle';
  readonly marks?: MarkFacts;
  /** Only a hidden run has these, and a check of that name. */
  readonly values?: ValueCounts;
  /** Present if any came with a hidden run. */
  readonly erasures?: readonly ErasureFacts[];
  readonly checks: readonly Check[];
  /** What a pass leaves open, although it bears on the bundle or on what was demanded. Empty for a failure. */
  readonly unchecked: readonly Unchecked[];
  /** Worth knowing, and no failure. */
  readonly notes: readonly string[];
}
