import { sha256, toBase64, toHex } from './bytes.js';
import { TlogError } from './errors.js';
import { parseHash } from './hash.js';
import { MAX_PROOF_HASHES } from './proof-file.js';
import { parseDecimal } from './text.js';

// C2SP tlog-witness, as far as both ends need it.

/** The type of a 409 whose body is the size that the witness last cosigned. */
export const WITNESS_SIZE_TYPE = 'text/x.tlog.size';

export interface AddCheckpointRequest {
  /** The size that the sender believes the witness last cosigned. */
  readonly oldSize: number;
  readonly consistency: readonly Uint8Array[];
  /** A signed note. */
  readonly checkpoint: string;
}

export function formatAddCheckpoint({ oldSize, consistency, checkpoint }: AddCheckpointRequest): string {
  return [`old ${oldSize}`, ...consistency.map(toBase64), '', checkpoint].join('\n');
}

export function parseAddCheckpoint(body: string): AddCheckpointRequest {
  const divide = body.indexOf('\n\n');
  if (divide < 0) throw malformed('it has no checkpoint after an empty line');
  const [first = '', ...lines] = body.slice(0, divide).split('\n', MAX_PROOF_HASHES + 2);
  const oldSize = first.startsWith('old ') ? parseDecimal(first.slice('old '.length)) : undefined;
  if (oldSize === undefined) throw malformed('its first line is not "old <size>"');
  if (lines.length > MAX_PROOF_HASHES) throw malformed(`it has more than ${MAX_PROOF_HASHES} hashes`);
  const consistency = lines.map(parseHash);
  if (!consistency.every((hash) => hash !== undefined)) throw malformed('a hash is not 32 bytes in base64');
  return { oldSize, consistency, checkpoint: body.slice(divide + 2) };
}

/** Where, below its URL, a witness shows the last checkpoint that it cosigned for a log. */
export function witnessedCheckpointPath(origin: string): string {
  return `${toHex(sha256(origin))}/checkpoint`;
}

function malformed(cause: string): TlogError {
  return new TlogError('malformed_proof', `the add-checkpoint request is malformed: ${cause}`);
}
