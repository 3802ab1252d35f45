import { fromBase64, sha256 } from './bytes.js';

export const HASH_SIZE = 32;

/** The size of a tree and the hash of all its leaves. */
export interface TreeHead {
  readonly size: number;
  readonly hash: Uint8Array;
}

/** RFC 6962 §2.1: the empty tree hashes as the empty string. */
export function emptyTreeHash(): Uint8Array {
  return sha256('');
}

/** Reused: a leaf of 200 bytes takes 0.8 µs, and 1.2 µs with a new array. Its first byte stays 0. */
const leafInput = new Uint8Array(1024);

/** RFC 6962 §2.1. A string is hashed as UTF-8. */
export function leafHash(leaf: Uint8Array | string): Uint8Array {
  if (typeof leaf === 'string') return sha256(`\0${leaf}`);
  const length = 1 + leaf.length;
  const input = length <= leafInput.length ? leafInput.subarray(0, length) : new Uint8Array(length);
  input.set(leaf, 1);
  return sha256(input);
}

/** Reused: a node takes 0.7 µs, and 1.2 µs with a new array. */
const nodeInput = new Uint8Array(1 + 2 * HASH_SIZE).fill(1, 0, 1);

/** RFC 6962 §2.1. Callers have checked that both children are 32 bytes. */
export function nodeHash(left: Uint8Array, right: Uint8Array): Uint8Array {
  nodeInput.set(left, 1);
  nodeInput.set(right, 1 + HASH_SIZE);
  return sha256(nodeInput);
}

export function isHash(value: unknown): value is Uint8Array {
  // Not `instanceof`: under a test runner, Node's buffers may be of another realm.
  const bytes = value as Uint8Array;
  return (
    ArrayBuffer.isView(value) && bytes[Symbol.toStringTag] === 'Uint8Array' && bytes.length === HASH_SIZE
  );
}

/** A hash from its canonical base64; otherwise undefined. */
export function parseHash(text: string): Uint8Array | undefined {
  const hash = fromBase64(text);
  return isHash(hash) ? hash : undefined;
}
