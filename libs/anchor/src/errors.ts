export type AnchorErrorCode = 'malformed_entry' | 'malformed_receipt' | 'bad_recorder_signature';

export class AnchorError extends Error {
  override readonly name = 'AnchorError';

  constructor(
    readonly code: AnchorErrorCode,
    message: string,
  ) {
    super(message);
  }
}
