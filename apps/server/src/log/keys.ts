import { createHmac, createSecretKey, hkdfSync, type KeyObject } from 'node:crypto';
import { toBase64, type TreeHead } from '#tlog';
import { LocalSigner, type Signer } from './signer.js';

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
