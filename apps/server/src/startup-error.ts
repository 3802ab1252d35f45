/** A reason not to start that the operator can act on. It is shown as one message, with no stack trace. */
export class StartupError extends Error {
  override readonly name = 'StartupError';

  constructor(
    readonly code: string,
    message: string,
    readonly exitStatus: 1 | 2 | 3 = 2,
  ) {
    super(message);
  }
}
