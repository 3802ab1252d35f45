import { createHmac, createSecretKey, hkdfSync, type KeyObject } from 'node:crypto';
import {
  formatVerifierKey,
  parseSignerKey,
  signCheckpoint,
  toBase64,
  type SignerKey,
  type TreeHead,
} from '#tlog';

/** Signs checkpoints with the log's key, wherever that is kept. Only the publisher may call it on a log that exists. */
export abstract class Signer {
  abstract readonly verifierKey: string;

  /** Resolves to a signed note. The tree must be committed, and consistent with every checkpoint before it. */
  abstract sign(tree: TreeHead): Promise<string>;
}

/** A signer whose key is in this process. */
class LocalSigner extends Signer {
  readonly verifierKey: string;
  private readonly key: SignerKey;

  constructor(keyText: string) {
    super();
    this.key = parseSignerKey(keyText);
    this.verifierKey = formatVerifierKey(this.key);
  }

  async sign(tree: TreeHead): Promise<string> {
    return signCheckpoint(tree, this.key);
  }
}

/** Authenticates rows, so that someone who can write to the database cannot forge a head or a credential. */
export class MacKey {
  private readonly key: KeyObject;

  /** It is derived from the log's private key. */
  constructor(keyText: string) {
    // After the name and the key ID, which hold no +, comes the secret in its one spelling.
    const secret = keyText.trim().split('+').slice(4).join('+');
    this.key = createSecretKey(Buffer.from(hkdfSync('sha256', secret, '', 'holdfast/database-mac/v1', 32)));
  }

  headMac({ size, hash }: TreeHead, time: number): Buffer {
    return this.mac(`head\n${size}\n${toBase64(hash)}\n${time}\n`);
  }

  credentialMac(recorder: { id: number; name: string; kind: string }, material: string): Buffer {
    return this.mac(`credential\n${JSON.stringify([recorder.id, recorder.name, recorder.kind, material])}\n`);
  }

  private mac(text: string): Buffer {
    return createHmac('sha256', this.key).update(text).digest();
  }
}

/** The log's secrets. Only an instance that may write has them. */
export interface LogKeys {
  readonly signer: Signer;
  readonly macKey: MacKey;
}

/** From the text of `log.key`. */
export function parseLogKeys(keyText: string): LogKeys {
  return { signer: new LocalSigner(keyText), macKey: new MacKey(keyText) };
}
