import { concatBytes, utf8 } from './bytes.js';
import { formatCheckpoint, type Checkpoint } from './checkpoint.js';
import { TlogError } from './errors.js';
import { KeyType, verifySignature, type SignerKey, type VerifierKey } from './keys.js';
import type { NoteSignature } from './note.js';

const TIMESTAMP_SIZE = 8;
const MAX_TIMESTAMP = 2n ** 63n - 1n;
const MAX_NAME_BYTES = 255;

/** C2SP tlog-cosignature: the witness's word that at `time` (Unix seconds) this was the largest tree it knew. */
export function cosign(checkpoint: Checkpoint, key: SignerKey, time: number): NoteSignature {
  const message = cosignedMessage(checkpoint, key, BigInt(time));
  if (message === undefined) {
    throw new TlogError(
      'out_of_range',
      `ML-DSA-44 cosigns no origin or name of more than ${MAX_NAME_BYTES} bytes`,
    );
  }
  return { name: key.name, id: key.id, signature: concatBytes(uint64(BigInt(time)), key.sign(message)) };
}

/** The cosignature's time in Unix seconds, or undefined if it does not verify. */
export function verifyCosignature(
  checkpoint: Checkpoint,
  key: VerifierKey,
  signed: Uint8Array,
): number | undefined {
  if (signed.length < TIMESTAMP_SIZE) return undefined;
  const time = new DataView(signed.buffer, signed.byteOffset).getBigUint64(0);
  const message = time <= MAX_TIMESTAMP ? cosignedMessage(checkpoint, key, time) : undefined;
  return message && verifySignature(key, message, signed.subarray(TIMESTAMP_SIZE)) ? Number(time) : undefined;
}

/** ML-DSA-44 gives the length of each name one byte. */
export function canCosign(key: VerifierKey, origin: string): boolean {
  return (
    key.type !== KeyType.mlDsa44Cosignature ||
    [key.name, origin].every((name) => utf8(name).length <= MAX_NAME_BYTES)
  );
}

/** Undefined if the key's type cannot express this checkpoint. */
function cosignedMessage(checkpoint: Checkpoint, key: VerifierKey, time: bigint): Uint8Array | undefined {
  if (key.type !== KeyType.mlDsa44Cosignature) {
    return utf8(`cosignature/v1\ntime ${time}\n${formatCheckpoint(checkpoint)}`);
  }
  if (!canCosign(key, checkpoint.origin)) return undefined;
  const name = utf8(key.name);
  const origin = utf8(checkpoint.origin);
  // The subtree from 0 to the tree's size. Extension lines are not covered.
  return concatBytes(
    utf8('subtree/v1\n\0'),
    Uint8Array.of(name.length, ...name),
    uint64(time),
    Uint8Array.of(origin.length, ...origin),
    uint64(0n),
    uint64(BigInt(checkpoint.size)),
    checkpoint.hash,
  );
}

function uint64(value: bigint): Uint8Array {
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, value);
  return bytes;
}
