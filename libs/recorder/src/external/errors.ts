export type ExternalRunErrorCode =
  /** The key came before, with other content. */
  | 'key_reused'
  | 'no_such_call'
  /** A result came for a call that was refused, or that still waits. */
  | 'not_allowed'
  /** The call has ended, and not in this way. */
  | 'other_answer'
  | 'policy_changed'
  | 'too_many_open_calls';

/** The agent asked for something that its run cannot take. Nothing was recorded. */
export class ExternalRunError extends Error {
  override readonly name = 'ExternalRunError';

  constructor(
    readonly code: ExternalRunErrorCode,
    message: string,
  ) {
    super(message);
  }
}
