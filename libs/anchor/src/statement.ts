import {
  concatBytes,
  ed25519Verifier,
  fromBase64,
  toBase64,
  utf8,
  type Ed25519Signer,
  type Ed25519Verifier,
} from '#tlog';
import { ENTRY_SIGNATURE_SIZE, formatClaim, type Claim, type SignedClaim } from './entry.js';
import { AnchorError } from './errors.js';

const PUBLIC_KEY_SIZE = 32;
const PREPARED_KEYS = 4096;

// A plain map, since the page carries this file.
const verifiers = new Map<string, Ed25519Verifier>();

/** A recorder signs many entries with one key. A check takes 160 µs with the key prepared, and 630 µs without. */
export function recorderVerifier(publicKey: Uint8Array): Ed25519Verifier {
  if (verifiers.size > PREPARED_KEYS) verifiers.clear();
  const name = toBase64(publicKey);
  let verifier = verifiers.get(name);
  if (verifier === undefined) verifiers.set(name, (verifier = ed25519Verifier(publicKey)));
  return verifier;
}

/** What a recorder signs. It names the log, so that a signature cannot be replayed into another. */
export function formatStatement(origin: string, claim: Claim): Uint8Array {
  return utf8(`holdfast/statement/v1\nlog ${origin}\n${formatClaim(claim)}`);
}

/** The value of an entry's `signature` line. */
export function signStatement(origin: string, claim: Claim, key: Ed25519Signer): string {
  return toBase64(concatBytes(key.publicKey, key.sign(formatStatement(origin, claim))));
}

export function splitSignature(text: string): { publicKey: Uint8Array; signature: Uint8Array } {
  const bytes = fromBase64(text);
  if (bytes?.length !== ENTRY_SIGNATURE_SIZE) {
    throw new AnchorError(
      'bad_recorder_signature',
      `a recorder's signature is ${ENTRY_SIGNATURE_SIZE} bytes in base64`,
    );
  }
  return { publicKey: bytes.subarray(0, PUBLIC_KEY_SIZE), signature: bytes.subarray(PUBLIC_KEY_SIZE) };
}

/**
 * The public key, in base64, that signed the claim; undefined if it is unsigned. Throws if the signature is
 * false. Whose key it is, only a pinned recorder key can say.
 */
export function verifyStatement(origin: string, claim: SignedClaim): string | undefined {
  if (claim.signature === undefined) return undefined;
  const { publicKey, signature } = splitSignature(claim.signature);
  if (!recorderVerifier(publicKey).verify(formatStatement(origin, claim), signature)) {
    throw new AnchorError(
      'bad_recorder_signature',
      `the signature of recorder ${claim.recorder} does not verify`,
    );
  }
  return toBase64(publicKey);
}
