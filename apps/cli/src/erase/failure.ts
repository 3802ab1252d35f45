import { ErasureError } from '#recorder';
import { describeFailure, type Failure } from '../output/failure.js';
import { EXIT_STATUSES } from '../verify/run.js';

/** The library's refusals name no flag. */
const ADVICE: Partial<Record<string, string>> = {
  ambiguous_match: 'give --whole-word to leave those out, or --part-of-word to select them too',
  not_anchored: 'anchor it first, or if it is never to be logged, give --unanchored',
  no_trust_file: 'give --trust or set HOLDFAST_TRUST',
  wrong_log: 'give that log as --log, with its credential',
  forbidden: "an erasure counts only with the credential of the run's own recorder",
  log_unreachable: 'run the same command again to finish',
  marks_unavailable: 'then run the same command again',
  not_witnessed: 'nothing is destroyed until then',
};

export function failureOf(error: unknown): Failure {
  const { code, message, exitStatus } =
    error instanceof ErasureError
      ? { code: error.code, message: error.message, exitStatus: EXIT_STATUSES[error.standing] }
      : describeFailure(error);
  return { code, exitStatus, message: ADVICE[code] === undefined ? message : `${message}; ${ADVICE[code]}` };
}

/** For `.catch`. */
export function throwFailure(error: unknown): never {
  throw error instanceof ErasureError ? Object.assign(error, failureOf(error)) : error;
}
