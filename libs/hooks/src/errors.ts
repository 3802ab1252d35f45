export type HookErrorCode =
  | 'unreadable_event'
  | 'too_slow'
  | 'invalid_option'
  | 'unreadable_secret'
  | 'damaged_state'
  | 'no_credential'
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

/** Whether it is an error of the system or of the recorder with one of these codes. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return codes.includes((error as { code?: string } | undefined)?.code ?? '');
}
