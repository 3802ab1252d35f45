import * as ed25519 from '@noble/ed25519';
import { sha256, sha512 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { base64 } from '@scure/base';
import { isSoundPublicKey } from './ed25519-point.js';
import type { Primitives } from './types.js';

ed25519.hashes.sha512 = sha512;

export const primitives: Primitives = {
  sha256: (data) => sha256(typeof data === 'string' ? utf8ToBytes(data) : data),

  sha256Hex: (data) => bytesToHex(primitives.sha256(data)),

  toBase64: (bytes) => base64.encode(bytes),

  fromBase64(text) {
    try {
      const bytes = base64.decode(text);
      return base64.encode(bytes) === text ? bytes : undefined;
    } catch {
      return undefined;
    }
  },

  ed25519Signer: (seed) => ({
    publicKey: ed25519.getPublicKey(seed),
    sign: (message) => ed25519.sign(message, seed),
  }),

  ed25519Verifier(publicKey) {
    const sound = isSoundPublicKey(publicKey);
    const verify = (message: Uint8Array, signature: Uint8Array): boolean =>
      sound && signature.length === 64 && ed25519.verify(signature, message, publicKey, { zip215: false });
    return { verify, verifyAsync: async (message, signature) => verify(message, signature) };
  },
};
