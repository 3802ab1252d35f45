import {
  formatProofFile,
  leafHash,
  MAX_PROOF_FILE_LENGTH,
  parseProofFile,
  restoreSavedText,
  utf8,
  verifyCheckpoint,
  verifyInclusion,
  type SignedCheckpoint,
  type Trust,
  type VerifiedCheckpoint,
} from '#tlog';
import { formatEntry, parseEntry, type Entry } from './entry.js';
import { AnchorError } from './errors.js';
import { verifyStatement } from './statement.js';

export const RECEIPT_EXTENSION = '.tlog-proof';

/** An entry with its proof, parsed but not yet believed. */
export interface Receipt {
  readonly index: number;
  readonly entry: Entry;
  readonly inclusion: readonly Uint8Array[];
  /** A signed note. */
  readonly checkpoint: string;
}

/** An entry that is proved to be in a checkpoint, and whose recorder signature, if any, is valid. */
export interface ProvedEntry<Proved extends SignedCheckpoint = VerifiedCheckpoint> {
  readonly index: number;
  readonly entry: Entry;
  readonly checkpoint: Proved;
  /** The public key that signed the entry, in base64. */
  readonly recorderKey?: string;
}

export function formatReceipt({ entry, ...proof }: Receipt): string {
  return formatProofFile({ ...proof, extra: utf8(formatEntry(entry)) });
}

/** Takes a receipt as people save it, with CRLF or a byte order mark too. */
export function parseReceipt(text: string): Receipt {
  if (text.length > MAX_PROOF_FILE_LENGTH) {
    throw new AnchorError('malformed_receipt', `a receipt has at most ${MAX_PROOF_FILE_LENGTH} characters`);
  }
  const { extra, ...proof } = parseProofFile(restoreSavedText(text));
  if (extra === undefined) {
    throw new AnchorError(
      'malformed_receipt',
      'this tlog-proof has no extra line, where a receipt holds its entry',
    );
  }
  return { ...proof, entry: parseEntry(extra) };
}

export function verifyReceipt(receipt: Receipt, trust: Trust): ProvedEntry {
  return proveEntry(receipt, verifyCheckpoint(receipt.checkpoint, trust));
}

/** For many entries under one checkpoint, whose signatures then need checking only once. */
export function proveEntry<Proved extends SignedCheckpoint>(
  { index, entry, inclusion }: Omit<Receipt, 'checkpoint'>,
  checkpoint: Proved,
): ProvedEntry<Proved> {
  verifyInclusion(checkpoint, index, leafHash(formatEntry(entry)), inclusion);
  const recorderKey = verifyStatement(checkpoint.origin, entry);
  return { index, entry, checkpoint, ...(recorderKey !== undefined && { recorderKey }) };
}
