export type HookErrorCode =
  | 'unreadable_event'
  | 'too_slow'
  | 'invalid_option'
  | 'unreadable_secret'
  | 'damaged_state'
  | 'no_credential'
  | 'not_hidden'
  | 'collector_unavailable'
  | 'collector_refused';

export class HookError extends Error {
  override readonly name = 'HookError';

  constructor(
    readonly code: HookErrorCode,
    message: string,
  ) {
    super(message);
  }
}
