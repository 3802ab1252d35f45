import { Point } from '@noble/ed25519';

/** Canonically encoded, on the curve, and not of small order: anyone can sign for a small-order key. */
export function isSoundPublicKey(publicKey: Uint8Array): boolean {
  try {
    return !Point.fromBytes(publicKey, false).isSmallOrder();
  } catch {
    return false;
  }
}
