import { STATUS_CODES } from 'node:http';
import { maskTokens } from '#anchor';

export const PROBLEM_STATUS = {
  invalid_request: 400,
  invalid_name: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  no_such_run: 404,
  no_such_call: 404,
  request_timeout: 408,
  name_taken: 409,
  run_sealed: 409,
  run_full: 409,
  not_allowed: 409,
  other_answer: 409,
  policy_changed: 409,
  too_large: 413,
  unsupported_media_type: 415,
  key_reused: 422,
  too_many_runs: 429,
  too_many_open_calls: 429,
  too_many_bytes: 429,
  headers_too_large: 431,
  internal_error: 500,
  run_damaged: 500,
  log_refused: 502,
  unwritable: 503,
  unavailable: 503,
  shutting_down: 503,
} as const;

export type ProblemCode = keyof typeof PROBLEM_STATUS;

export interface ProblemMembers {
  /** The JSON member, header or path parameter at fault. */
  readonly member?: string;
  /** For the collector's log, and never for the client. */
  readonly cause?: unknown;
}

/** A refusal, as an RFC 9457 problem. */
export class Problem extends Error {
  override readonly name = 'Problem';
  readonly status: number;
  readonly member: string | undefined;
  /** In seconds. */
  readonly retryAfter: number | undefined;

  constructor(
    readonly code: ProblemCode,
    detail: string,
    { member, cause }: ProblemMembers = {},
  ) {
    super(maskTokens(detail), { cause });
    this.status = PROBLEM_STATUS[code];
    this.member = member && maskTokens(member);
    this.retryAfter = this.status === 429 || this.status === 503 ? 1 : undefined;
  }

  toJSON(): object {
    const { status, code, message: detail, member, retryAfter } = this;
    return { type: 'about:blank', title: STATUS_CODES[status], status, code, detail, member, retryAfter };
  }
}

export function invalid(member: string, cause: string): Problem {
  return new Problem('invalid_request', `${member} ${cause}`, { member });
}
