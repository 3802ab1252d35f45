interface Facts {
  /** The server surely did not act on the request. */
  readonly isUntaken?: boolean;
  /** The same request may well succeed later. */
  readonly isTransient?: boolean;
  readonly status?: number;
  readonly retryAfterMs?: number;
  /** The reply's body, which may be a JSON-RPC error. */
  readonly body?: Buffer;
}

/** Why a request got no answer. Its message follows "the server", and holds no secret. */
export class HttpFailure extends Error {
  constructor(
    message: string,
    readonly facts: Facts = {},
  ) {
    super(message);
  }
}

/** Lets any other error through, such as an abort. */
export function asHttpFailure(error: unknown): HttpFailure {
  if (error instanceof HttpFailure) return error;
  throw error;
}
