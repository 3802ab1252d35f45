import { concatBytes, utf8 } from './bytes.js';
import { formatCheckpoint, type Checkpoint } from './checkpoint.js';
import { verifySignature, type SignerKey, type VerifierKey } from './keys.js';
import type { NoteSignature } from './note.js';

const TIMESTAMP_SIZE = 8;
const MAX_TIMESTAMP = 2n ** 63n - 1n;

/** C2SP tlog-cosignature: the witness's word that at `time` (Unix seconds) this was the largest tree it knew. */
export function cosign(checkpoint: Checkpoint, key: SignerKey, time: number): NoteSignature {
  const timestamp = new Uint8Array(TIMESTAMP_SIZE);
  new DataView(timestamp.buffer).setBigUint64(0, BigInt(time));
  const signature = key.sign(cosignedMessage(checkpoint, BigInt(time)));
  return { name: key.name, id: key.id, signature: concatBytes(timestamp, signature) };
}

/** The cosignature's time in Unix seconds, or undefined if it does not verify. */
export function verifyCosignature(
  checkpoint: Checkpoint,
  key: VerifierKey,
  signed: Uint8Array,
): number | undefined {
  if (signed.length < TIMESTAMP_SIZE) return undefined;
  const time = new DataView(signed.buffer, signed.byteOffset).getBigUint64(0);
  const verified =
    time <= MAX_TIMESTAMP &&
    verifySignature(key, cosignedMessage(checkpoint, time), signed.subarray(TIMESTAMP_SIZE));
  return verified ? Number(time) : undefined;
}

function cosignedMessage(checkpoint: Checkpoint, time: bigint): Uint8Array {
  return utf8(`cosignature/v1\ntime ${time}\n${formatCheckpoint(checkpoint)}`);
}
