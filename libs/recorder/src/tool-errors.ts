import type { ToolError as RecordedError } from '#bundle';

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
