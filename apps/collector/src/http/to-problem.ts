import { HttpException } from '@nestjs/common';
import { ClientError } from '#client';
import { isDiskFull } from '#service';
import { Problem, type ProblemCode } from './problem.js';

/** The recorder's refusals whose own words suit an agent. */
const PASSED_ON: Partial<Record<string, ProblemCode>> = {
  key_reused: 'key_reused',
  no_such_call: 'no_such_call',
  not_allowed: 'not_allowed',
  other_answer: 'other_answer',
  policy_changed: 'policy_changed',
  too_many_open_calls: 'too_many_open_calls',
  name_taken: 'name_taken',
  run_full: 'run_full',
  invalid_option: 'invalid_request',
  unrecordable_value: 'invalid_request',
};

/** These tell the operator what to do, so the agent gets other words. */
const REWORDED: Partial<Record<string, [ProblemCode, string]>> = {
  run_sealed: ['run_sealed', 'the run is sealed; start another'],
  output_exists: ['name_taken', 'a folder or a receipt has that name already; choose another'],
  unwritable: ['unwritable', 'the collector cannot write to its disk; send the same request again later'],
  run_alive: ['unavailable', 'another process has the run open; send the same request again later'],
  marks_unchecked: [
    'unavailable',
    'the run cannot go on until the log is reachable; send the same request again later',
  ],
  damaged_journal: [
    'run_damaged',
    "the run's journal is damaged, and the collector's log says how; start another run",
  ],
};

/** Whatever was thrown, as what the client is told. */
export function toProblem(error: unknown, bodyLimit?: number): Problem {
  if (error instanceof Problem) return error;
  const {
    name,
    code = '',
    message,
    statusCode,
  } = (error ?? {}) as Error & { code?: string; statusCode?: number };
  if (name === 'RecorderError' || name === 'ExternalRunError') {
    if (PASSED_ON[code]) return new Problem(PASSED_ON[code], message);
    if (REWORDED[code]) return new Problem(...REWORDED[code], { cause: error });
  }
  if (isDiskFull(error)) return new Problem(...REWORDED.unwritable!, { cause: error });
  if (error instanceof ClientError) {
    const detail = `the log refuses this collector, or is not the one it trusts (${code}); the collector's log says more`;
    return new Problem('log_refused', detail, { cause: error });
  }
  // The frameworks' own words may quote the URL, and so a run's id.
  const status = error instanceof HttpException ? error.getStatus() : (statusCode ?? 500);
  if (status === 404) return new Problem('not_found', 'there is no such route; /openapi.json lists them');
  if (status === 413) return new Problem('too_large', `the body is larger than ${bodyLimit} bytes`);
  if (status === 415) return new Problem('unsupported_media_type', 'the Content-Type header is malformed');
  if (status < 500) return new Problem('invalid_request', 'the URL is malformed, or the body was cut short');
  return new Problem('internal_error', "the request failed; the collector's log has the cause", {
    cause: error,
  });
}
