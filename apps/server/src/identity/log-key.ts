import { createHmac, createSecretKey, hkdfSync, type KeyObject } from 'node:crypto';
import {
  formatVerifierKey,
  parseSignerKey,
  signCheckpoint,
  toBase64,
  type SignerKey,
  type TreeHead,
} from '#tlog';

/** The log's private key. Only an instance that may write has one. */
export class LogKey {
  readonly verifierKey: string;
  private readonly signer: SignerKey;
  private readonly macKey: KeyObject;

  constructor(text: string) {
    this.signer = parseSignerKey(text);
    this.verifierKey = formatVerifierKey(this.signer);
    // After the name and the key ID, which hold no +, comes the secret in its one spelling.
    const secret = text.trim().split('+').slice(4).join('+');
    this.macKey = createSecretKey(
      Buffer.from(hkdfSync('sha256', secret, '', 'holdfast/database-mac/v1', 32)),
    );
  }

  /** The tree must be committed, and consistent with every checkpoint before it. */
  signCheckpoint(tree: TreeHead): string {
    return signCheckpoint(tree, this.signer);
  }

  headMac({ size, hash }: TreeHead, time: number): Buffer {
    return this.mac(`head\n${size}\n${toBase64(hash)}\n${time}\n`);
  }

  credentialMac(recorder: { id: number; name: string; kind: string }, material: string): Buffer {
    return this.mac(`credential\n${JSON.stringify([recorder.id, recorder.name, recorder.kind, material])}\n`);
  }

  private mac(text: string): Buffer {
    return createHmac('sha256', this.macKey).update(text).digest();
  }
}
