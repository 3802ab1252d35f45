export type RecorderErrorCode =
  /** The policy file is missing, or the system refused to read it. */
  | 'unreadable_policy'
  | 'invalid_policy'
  /** An unknown fault profile, or a rate that is no probability. */
  | 'invalid_faults'
  /** A value that would not come back equal from a bundle. */
  | 'unrecordable_value';

export class RecorderError extends Error {
  override readonly name = 'RecorderError';

  constructor(
    readonly code: RecorderErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
