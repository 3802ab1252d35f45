import type { ToolError as RecordedError } from '#bundle';

export type RecorderErrorCode =
  /** The policy file is missing, or the system refused to read it. */
  | 'unreadable_policy'
  | 'invalid_policy'
  /** An unknown fault profile, or a rate that is no probability. */
  | 'invalid_faults'
  /** A value that would not come back equal from a bundle. */
  | 'unrecordable_value'
  | 'invalid_option'
  | 'redaction_failed'
  /** The folder, or the receipt beside it, is an earlier run's. */
  | 'output_exists'
  | 'unwritable'
  /** The log has a run of that name from this recorder. */
  | 'name_taken'
  | 'run_sealed'
  /** The bundle would grow past what a verifier reads. */
  | 'run_full'
  /** The bundle to replay does not verify. */
  | 'bad_replay_source'
  /** Another process is recording into the folder. */
  | 'run_alive'
  | 'no_journal'
  /** The run ended before the journal's first line was whole. */
  | 'empty_journal'
  | 'damaged_journal'
  /** A run that requires marks cannot go on until its journal has been compared with them. */
  | 'marks_unchecked';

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

export function invalidOption(cause: string): RecorderError {
  return new RecorderError('invalid_option', cause);
}

export type ToolErrorCode = RecordedError['error_kind'];

/**
 * How a failed call reaches the agent, live and on replay alike. Live, its `cause` is what the tool threw.
 * A tool may throw one to choose the recorded kind.
 */
export class ToolError extends Error {
  override readonly name = 'ToolError';

  constructor(
    readonly code: ToolErrorCode,
    /** The recorded message, if there is one. */
    readonly detail?: string,
    /** Whether the run's fault schedule made the call fail. */
    readonly injected = false,
    options?: ErrorOptions,
  ) {
    super(detail ?? `the tool call failed (${code})`, options);
  }
}

/** The call was refused, and its tool never ran. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';

  constructor(
    readonly code: 'blocked' | 'phantom',
    readonly reason: string,
    readonly ruleId?: string,
  ) {
    super(reason);
  }
}
