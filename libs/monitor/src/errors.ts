export type MonitorErrorCode = 'wrong_log' | 'state_damaged' | 'invalid_webhook' | 'log_too_large';

/** Something that whoever runs the monitor must put right. It says nothing against the log. */
export class MonitorError extends Error {
  override readonly name = 'MonitorError';

  constructor(
    readonly code: MonitorErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function damaged(folder: string, cause: string): MonitorError {
  return new MonitorError(
    'state_damaged',
    `the state folder ${folder} is damaged: ${cause}; delete monitor/slots in it, and the next run fetches the log again`,
  );
}
