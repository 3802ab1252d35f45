export type TlogErrorCode =
  | 'malformed_key'
  | 'malformed_note'
  | 'malformed_checkpoint'
  | 'malformed_proof'
  | 'malformed_tile'
  | 'malformed_trust_file'
  | 'out_of_range'
  | 'unknown_log'
  | 'bad_signature'
  | 'quorum_not_met'
  | 'bad_inclusion_proof'
  | 'bad_consistency_proof'
  | 'missing_tile'
  | 'bad_tile';

export class TlogError extends Error {
  override readonly name = 'TlogError';

  constructor(
    readonly code: TlogErrorCode,
    message: string,
  ) {
    super(message);
  }
}
