import { utf8 } from './bytes.js';
import { isPossibleTree, parseCheckpoint, type Checkpoint } from './checkpoint.js';
import { verifyCosignature } from './cosignature.js';
import { TlogError } from './errors.js';
import { KeyType, verifySignature, type VerifierKey } from './keys.js';
import { parseNote, signaturesBy, type Note } from './note.js';
import { demandsWitnesses, quorumTime, type Cosigned } from './quorum.js';
import { quote } from './text.js';
import type { TrustedLog, TrustFile } from './trust-file.js';

declare const verified: unique symbol;

/** A checkpoint that a trusted log signed. Only verification makes one. */
export interface SignedCheckpoint extends Checkpoint {
  readonly [verified]: 'signature' | 'quorum';
  /** The signed note, as it was given. */
  readonly note: string;
  readonly log: TrustedLog;
  readonly cosigned: readonly Cosigned[];
  /** When the trust file's witnesses reached their quorum, in Unix seconds. */
  readonly witnessedAt?: number;
}

/** A checkpoint that the trust file accepts: signed by one of its logs, and cosigned by its quorum. */
export interface VerifiedCheckpoint extends SignedCheckpoint {
  readonly [verified]: 'quorum';
}

export function verifyCheckpoint(note: string, trust: TrustFile): VerifiedCheckpoint {
  const checkpoint = verifyCheckpointSignatures(note, trust);
  if (meetsQuorum(checkpoint, trust)) return checkpoint;
  const witnesses = [...new Set(checkpoint.cosigned.map(({ witness }) => quote(witness)))];
  throw new TlogError(
    'quorum_not_met',
    `the checkpoint of size ${checkpoint.size} is cosigned by ${witnesses.join(', ') || 'no trusted witness'}, ` +
      `which does not meet the quorum ${quote(trust.quorum)}`,
  );
}

export function meetsQuorum(
  checkpoint: SignedCheckpoint,
  trust: TrustFile,
): checkpoint is VerifiedCheckpoint {
  return !demandsWitnesses(trust) || checkpoint.witnessedAt !== undefined;
}

/**
 * Checks the log's signature and every known witness's, but not the quorum. As signed-note asks, lines
 * from unknown keys are ignored, and one bad line from a known key refuses the whole note.
 */
export function verifyCheckpointSignatures(note: string, trust: TrustFile): SignedCheckpoint {
  const parsed = parseNote(note);
  const checkpoint = parseCheckpoint(parsed.text);
  const log = signingLog(parsed, checkpoint, trust);
  if (!isPossibleTree(checkpoint)) {
    throw new TlogError(
      'malformed_checkpoint',
      "the checkpoint of size 0 does not have the empty tree's hash",
    );
  }
  const cosigned = trust.witnesses.flatMap(({ name, key }) =>
    signaturesBy(parsed, key).flatMap(({ signature }): Cosigned[] => {
      const time = verifyCosignature(checkpoint, key, signature);
      if (time === undefined) throw badSignature(`the cosignature of witness ${quote(name)} does not verify`);
      // tlog-cosignature: with time 0 a witness does not say that this was the largest tree it knew.
      return time === 0 ? [] : [{ witness: name, time }];
    }),
  );
  const witnessedAt = quorumTime(trust, cosigned);
  const signed: Omit<SignedCheckpoint, typeof verified> = { ...checkpoint, note, log, cosigned, witnessedAt };
  return signed as SignedCheckpoint;
}

function signingLog(note: Note, checkpoint: Checkpoint, trust: TrustFile): TrustedLog {
  const origin = quote(checkpoint.origin);
  const logs = trust.logs.filter(({ key }) => key.name === checkpoint.origin);
  if (logs.length === 0) {
    throw new TlogError(
      'unknown_log',
      `the checkpoint is from the log ${origin}, which the trust file does not list`,
    );
  }
  let signer: TrustedLog | undefined;
  for (const log of logs) {
    for (const { signature } of signaturesBy(note, log.key)) {
      if (!isLogSignature(log.key, note, checkpoint, signature)) {
        throw badSignature(`the signature of the log ${origin} on the checkpoint does not verify`);
      }
      signer ??= log;
    }
  }
  if (signer === undefined)
    throw badSignature(`the checkpoint is not signed by the trusted key of the log ${origin}`);
  return signer;
}

/** tlog-checkpoint: a log may also sign with an ML-DSA-44 cosignature, which covers no extension line. */
function isLogSignature(
  key: VerifierKey,
  note: Note,
  checkpoint: Checkpoint,
  signature: Uint8Array,
): boolean {
  if (key.type === KeyType.ed25519) return verifySignature(key, utf8(note.text), signature);
  return checkpoint.extensions === undefined && verifyCosignature(checkpoint, key, signature) !== undefined;
}

function badSignature(cause: string): TlogError {
  return new TlogError('bad_signature', cause);
}
