import { AnchorError, LogUnavailableError } from '#anchor';
import { BundleError, type BundleErrorCode, type Finding } from '#bundle';
import { TlogError, UnlistedKeyError } from '#tlog';
import { describeProblem } from './describe.js';
import {
  STANDINGS,
  type Evidence,
  type LogFault,
  type Problem,
  type ProblemDetail,
  type VerifyErrorCode,
} from './problem.js';
import { LIBRARY_WORDING, type Wording } from './wording.js';

/** Options that are malformed, or would go unchecked. */
export class VerifyError extends Error {
  override readonly name = 'VerifyError';

  constructor(
    readonly code: VerifyErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Ends a check with a problem, which `problemOf` words for whoever asked. */
export class ProblemError extends Error {
  override readonly name = 'ProblemError';
  readonly code: Problem['code'];

  constructor(readonly detail: ProblemDetail) {
    const { code, message } = toProblem(detail);
    super(message);
    this.code = code;
  }
}

/** The code of each kind that is not a code itself. */
const CODES = {
  unsigned_seal: 'unsigned_entry',
  unsigned_mark: 'unsigned_entry',
  run_has_unsigned_mark: 'unsigned_entry',
  marks_without_url: 'marks_unavailable',
  marks_in_other_log: 'marks_unavailable',
  marks_not_fetched: 'marks_unavailable',
  bad_mark_proofs: 'marks_unavailable',
  marks_required: 'marks_unavailable',
  too_many_marks: 'marks_unavailable',
  dated_after_cosignatures: 'time_ahead',
  outside_prefix: 'wrong_run',
  no_seal: 'not_anchored',
  no_seal_yet: 'stale_checkpoint',
  sealed_past_checkpoint: 'stale_checkpoint',
  checkpoint_behind_receipt: 'stale_checkpoint',
  checkpoint_behind_index: 'stale_checkpoint',
  checkpoint_before_window: 'stale_checkpoint',
} as const satisfies Partial<Record<ProblemDetail['kind'], VerifyErrorCode>>;

const hasOtherCode = (kind: string): kind is keyof typeof CODES => kind in CODES;

function classify(detail: ProblemDetail): Pick<Problem, 'code' | 'standing'> {
  const { kind } = detail;
  switch (kind) {
    case 'not_accepted':
    case 'bad_recorder_signature':
      return detail.cause;
    case 'no_checkpoint':
    case 'log_lacks_entry':
    case 'log_lacks_size':
      return { code: 'log_unreadable', standing: 'could_not_tell' };
    // Either clock may be at fault.
    case 'dated_after_now':
      return { code: 'time_ahead', standing: 'could_not_tell' };
    default: {
      const code = hasOtherCode(kind) ? CODES[kind] : kind;
      return { code, standing: STANDINGS[code] };
    }
  }
}

export function toProblem(detail: ProblemDetail, wording: Wording = LIBRARY_WORDING): Problem {
  const { code, standing } = classify(detail);
  return { code, message: describeProblem(detail, wording), standing, detail };
}

export function findingProblem({ code, message, file }: Finding, change?: string): Problem {
  return { code, message, standing: 'against', detail: { kind: 'finding', file, ...(change && { change }) } };
}

const NOT_THE_BUNDLES_FAULT: Partial<Record<BundleErrorCode, Problem['standing']>> = {
  not_found: 'wrong_use',
  not_a_bundle: 'wrong_use',
  unreadable: 'could_not_tell',
};

/** A private log's refusal. It is the client's error, and the client is not loaded here. */
export function isUnauthorised(error: unknown): error is Error {
  return error instanceof Error && 'code' in error && error.code === 'unauthorized';
}

/** Any other error is a fault in the program or its surroundings, and is thrown on. */
export function problemOf(error: unknown, wording: Wording = LIBRARY_WORDING): Problem {
  if (error instanceof ProblemError) return toProblem(error.detail, wording);
  if (error instanceof VerifyError) {
    return { code: error.code, message: error.message, standing: STANDINGS[error.code] };
  }
  if (error instanceof LogUnavailableError) {
    return { code: error.code, message: error.message, standing: 'could_not_tell' };
  }
  if (isUnauthorised(error))
    return { code: 'unauthorized', message: error.message, standing: STANDINGS.unauthorized };
  if (error instanceof TlogError || error instanceof AnchorError) {
    const standing = ['missing_tile', 'malformed_tile'].includes(error.code) ? 'could_not_tell' : 'against';
    return { code: error.code, message: error.message, standing };
  }
  if (error instanceof BundleError) {
    return {
      code: error.code,
      message: error.message,
      standing: NOT_THE_BUNDLES_FAULT[error.code] ?? 'against',
    };
  }
  throw error;
}

/** Runs a proof, so that its failure says which piece of evidence was at fault. */
export function checkEvidence<Result>(evidence: Evidence, prove: () => Result): Result {
  try {
    return prove();
  } catch (error) {
    if (!(error instanceof TlogError || error instanceof AnchorError)) throw error;
    const key = error instanceof UnlistedKeyError && ({ isKeyUnlisted: true } as const);
    throw new ProblemError({ kind: 'not_accepted', evidence, cause: problemOf(error), ...key });
  }
}

export function misbehaved(fault: LogFault): ProblemError {
  return new ProblemError({ kind: 'log_misbehaved', fault });
}
