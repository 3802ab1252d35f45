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

/** A failed system call during a start as a StartupError; any other error as it is. */
export function explainSystemError(error: unknown, folderFlag = '--data'): unknown {
  const { syscall, message } = (error ?? {}) as NodeJS.ErrnoException;
  if (syscall === 'listen' || syscall === 'getaddrinfo') {
    return new StartupError('cannot_listen', `cannot listen (${message}); choose another --port or --host`);
  }
  if (syscall !== undefined) {
    return new StartupError(
      'data_folder_unusable',
      `cannot use the data folder (${message}); check ${folderFlag}`,
    );
  }
  return error;
}
