import { ml_dsa44 } from '@noble/post-quantum/ml-dsa.js';
import {
  concatBytes,
  ed25519Signer,
  ed25519Verifier,
  fromBase64,
  sha256,
  toBase64,
  toHex,
  utf8,
} from './bytes.js';
import { TlogError } from './errors.js';
import { isSoundPublicKey } from './primitives/ed25519-point.js';
import { quote } from './text.js';

/** Signature types of C2SP signed-note. */
export const KeyType = { ed25519: 0x01, ed25519Cosignature: 0x04, mlDsa44Cosignature: 0x06 } as const;
export type KeyType = (typeof KeyType)[keyof typeof KeyType];

export interface VerifierKey {
  readonly name: string;
  /** Eight hex digits. With the name, it tells which key a signature line is from. */
  readonly id: string;
  readonly type: KeyType;
  readonly publicKey: Uint8Array;
}

export interface SignerKey extends VerifierKey {
  /** The bare signature of these bytes. */
  sign(message: Uint8Array): Uint8Array;
}

interface Algorithm {
  isSound(publicKey: Uint8Array): boolean;
  signer(seed: Uint8Array): Pick<SignerKey, 'publicKey' | 'sign'>;
  verifier(publicKey: Uint8Array): Verifier;
}

interface Verifier {
  verify(message: Uint8Array, signature: Uint8Array): boolean;
}

const ED25519: Algorithm = { isSound: isSoundPublicKey, signer: ed25519Signer, verifier: ed25519Verifier };
const ML_DSA_44: Algorithm = {
  isSound: (publicKey) => publicKey.length === ml_dsa44.lengths.publicKey,
  signer(seed) {
    const { publicKey, secretKey } = ml_dsa44.keygen(seed);
    return { publicKey, sign: (message) => ml_dsa44.sign(message, secretKey) };
  },
  verifier: (publicKey) => ({
    verify: (message, signature) =>
      signature.length === ml_dsa44.lengths.signature && ml_dsa44.verify(signature, message, publicKey),
  }),
};
const ALGORITHMS: Record<KeyType, Algorithm> = {
  [KeyType.ed25519]: ED25519,
  [KeyType.ed25519Cosignature]: ED25519,
  [KeyType.mlDsa44Cosignature]: ML_DSA_44,
};

const SEED_SIZE = 32;
const PRIVATE_PREFIX = 'PRIVATE+KEY+';

/** signed-note: not empty, with no Unicode space and no plus; and a note holds no control character. */
export function isKeyName(name: string): boolean {
  return /^[^\p{White_Space}\p{Cs}\x00-\x1f+]+$/u.test(name);
}

export function formatVerifierKey(key: VerifierKey): string {
  return formatKey(key, key.publicKey);
}

/** A vkey: `<name>+<key ID>+<base64 of type and public key>`. */
export function parseVerifierKey(text: string): VerifierKey {
  if (text.startsWith(PRIVATE_PREFIX))
    throw malformed('this is a private key; give its verifier key instead');
  const { name, id, type, material } = splitKey(text);
  if (!ALGORITHMS[type].isSound(material))
    throw malformed(`the key of ${quote(name)} is not a sound public key`);
  return withCheckedId({ name, id, type, publicKey: material });
}

/** A new private key, as the one line of text that golang.org/x/mod/sumdb/note also uses. */
export function generateSignerKey(name: string, type: KeyType = KeyType.ed25519): string {
  // A name is for ever, and one with an invisible character would not survive in a trust file or a receipt.
  if (!isKeyName(name) || /[\p{Cc}\p{Cf}]/u.test(name)) {
    throw malformed(`the key name ${quote(name)} is empty, or holds a space, a + or an invisible character`);
  }
  const seed = crypto.getRandomValues(new Uint8Array(SEED_SIZE));
  const id = keyId(name, type, ALGORITHMS[type].signer(seed).publicKey);
  return PRIVATE_PREFIX + formatKey({ name, id, type }, seed);
}

/** White space around the key is ignored. No error quotes the secret. */
export function parseSignerKey(text: string): SignerKey {
  const line = text.trim();
  if (!line.startsWith(PRIVATE_PREFIX)) throw malformed(`a private key starts with ${PRIVATE_PREFIX}`);
  const { name, id, type, material } = splitKey(line.slice(PRIVATE_PREFIX.length));
  if (material.length !== SEED_SIZE) throw malformed('the private key is cut short, or has text after it');
  return withCheckedId({ name, id, type, ...ALGORITHMS[type].signer(material) });
}

// An Ed25519 verification takes 0.13 ms, and 0.43 ms if its key must be prepared first.
const verifiers = new WeakMap<VerifierKey, Verifier>();

export function verifySignature(key: VerifierKey, message: Uint8Array, signature: Uint8Array): boolean {
  let verifier = verifiers.get(key);
  if (verifier === undefined) verifiers.set(key, (verifier = ALGORITHMS[key.type].verifier(key.publicKey)));
  return verifier.verify(message, signature);
}

function formatKey({ name, id, type }: Omit<VerifierKey, 'publicKey'>, material: Uint8Array): string {
  return `${name}+${id}+${toBase64(concatBytes(Uint8Array.of(type), material))}`;
}

function splitKey(text: string): Omit<VerifierKey, 'publicKey'> & { material: Uint8Array } {
  const [, name = '', id = '', encoded = ''] = /^([^+]*)\+([0-9a-fA-F]{8})\+(.*)$/.exec(text) ?? [];
  const bytes = fromBase64(encoded);
  if (!isKeyName(name) || !bytes?.length) throw malformed('a key is <name>+<8 hex digits>+<base64>');
  const type = bytes[0]!;
  if (!isKeyType(type)) throw malformed(`signature type 0x${toHex(Uint8Array.of(type))} is not supported`);
  return { name, id: id.toLowerCase(), type, material: bytes.slice(1) };
}

function isKeyType(type: number): type is KeyType {
  return type in ALGORITHMS;
}

function keyId(name: string, type: KeyType, publicKey: Uint8Array): string {
  return toHex(sha256(concatBytes(utf8(`${name}\n`), Uint8Array.of(type), publicKey)).subarray(0, 4));
}

function withCheckedId<Key extends VerifierKey>(key: Key): Key {
  if (key.id !== keyId(key.name, key.type, key.publicKey)) {
    throw malformed('the key ID does not fit the name and the key: one of the three was changed');
  }
  return key;
}

function malformed(cause: string): TlogError {
  return new TlogError('malformed_key', cause);
}
