export interface Ed25519Signer {
  readonly publicKey: Uint8Array;
  sign(message: Uint8Array): Uint8Array;
}

export interface Ed25519Verifier {
  verify(message: Uint8Array, signature: Uint8Array): boolean;
  /** The same verdict, off the main thread where the platform can. */
  verifyAsync(message: Uint8Array, signature: Uint8Array): Promise<boolean>;
}

/** What "#primitives" resolves to: native.ts on Node, portable.ts everywhere else. */
export interface Primitives {
  /** A string is hashed as UTF-8. */
  sha256(this: void, data: Uint8Array | string): Uint8Array;
  /** The same in hex, which Node writes itself: that saves a tenth of checking a hidden run. */
  sha256Hex(this: void, data: Uint8Array | string): string;
  toBase64(this: void, bytes: Uint8Array): string;
  /** Undefined unless the text is canonical, padded base64. */
  fromBase64(this: void, text: string): Uint8Array | undefined;
  ed25519Signer(this: void, seed: Uint8Array): Ed25519Signer;
  /** Strict RFC 8032: nothing verifies under a key that is not sound. */
  ed25519Verifier(this: void, publicKey: Uint8Array): Ed25519Verifier;
}
