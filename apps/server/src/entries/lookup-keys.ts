import { hash } from 'node:crypto';

/**
 * Four-byte index keys for roots and manifests. They are salted, so entries that share a prefix do not
 * share a key; and short, so every hit is confirmed against the entry.
 */
export class LookupKeys {
  constructor(private readonly salt: string) {}

  seal(root: string): number {
    return this.key('s', root);
  }

  /** Apart from seals: every run with one seed opens on the same root. */
  mark(root: string): number {
    return this.key('m', root);
  }

  manifest(root: string, manifest: string): number {
    return this.key('f', root + manifest);
  }

  private key(kind: string, digits: string): number {
    const digest = hash('sha256', this.salt + kind + digits, 'binary');
    return (
      (digest.charCodeAt(0) << 24) |
      (digest.charCodeAt(1) << 16) |
      (digest.charCodeAt(2) << 8) |
      digest.charCodeAt(3)
    );
  }
}
