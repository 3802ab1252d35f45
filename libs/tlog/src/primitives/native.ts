import { createPrivateKey, createPublicKey, hash, sign, verify } from 'node:crypto';
import { promisify } from 'node:util';
import { isSoundPublicKey } from './ed25519-point.js';
import type { Primitives } from './types.js';

// RFC 8410: the DER that precedes a raw Ed25519 key.
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');
const SPKI_PREFIX = Buffer.from('302a300506032b6570032100', 'hex');

const verifyInThreadPool = promisify(verify);

export const primitives: Primitives = {
  sha256(data) {
    // A string and a small array stay on the JavaScript heap: hashing a node takes 0.7 µs, and 1.3 µs as a Buffer.
    const text = hash('sha256', data, 'binary');
    const digest = new Uint8Array(32);
    for (let i = 0; i < 32; i++) digest[i] = text.charCodeAt(i);
    return digest;
  },

  sha256Hex: (data) => hash('sha256', data, 'hex'),

  toBase64: (bytes) => Buffer.from(bytes).toString('base64'),

  fromBase64(text) {
    const bytes = Buffer.from(text, 'base64');
    return bytes.toString('base64') === text ? new Uint8Array(bytes) : undefined;
  },

  ed25519Signer(seed) {
    const key = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' });
    const spki = createPublicKey(key).export({ format: 'der', type: 'spki' });
    return {
      publicKey: new Uint8Array(spki.subarray(SPKI_PREFIX.length)),
      sign: (message) => new Uint8Array(sign(null, message, key)),
    };
  },

  // OpenSSL checks the cofactorless equation and noble the cofactored one, which the first implies:
  // whatever verifies here also verifies in portable.ts.
  ed25519Verifier(publicKey) {
    if (!isSoundPublicKey(publicKey)) return { verify: () => false, verifyAsync: async () => false };
    const key = createPublicKey({
      key: Buffer.concat([SPKI_PREFIX, publicKey]),
      format: 'der',
      type: 'spki',
    });
    return {
      verify: (message, signature) => verify(null, message, key, signature),
      verifyAsync: (message, signature) => verifyInThreadPool(null, message, key, signature),
    };
  },
};
