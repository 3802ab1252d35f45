// A key for what must wait on disk until a seal. Once its file is removed, whatever remains of that is unreadable.
import { createCipheriv, createHmac, randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { hasCode } from '#service/reason';

const KEY_BYTES = 32;
const BLOCK_BYTES = 16;

export class TemporaryKey {
  private readonly bytes: Buffer;
  private isSynced = false;

  /** Makes the key if the file has none, as a loss of power may leave it. */
  constructor(readonly path: string) {
    let bytes: Buffer | undefined;
    try {
      bytes = readFileSync(path);
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
    // One half encrypts, and the other authenticates.
    if (bytes?.length !== 2 * KEY_BYTES) {
      // What is there may be a link, or readable by others.
      rmSync(path, { force: true });
      writeFileSync(path, (bytes = randomBytes(2 * KEY_BYTES)), { mode: 0o600, flag: 'wx' });
    }
    this.bytes = bytes;
  }

  /** A hash against which nobody without the key can test a guess. */
  hmac(): ReturnType<typeof createHmac> {
    return createHmac('sha256', this.bytes.subarray(KEY_BYTES));
  }

  encrypt(text: string): string {
    const counter = randomBytes(BLOCK_BYTES);
    // The zeros in front tell a wrong key from the right one.
    const plain = Buffer.concat([Buffer.alloc(BLOCK_BYTES), Buffer.from(text)]);
    return Buffer.concat([counter, this.cipher(counter).update(plain)]).toString('base64');
  }

  /** Undefined if another key encrypted it. */
  decrypt(base64: string): string | undefined {
    const bytes = Buffer.from(base64, 'base64');
    const plain = this.cipher(bytes.subarray(0, BLOCK_BYTES)).update(bytes.subarray(BLOCK_BYTES));
    return plain.subarray(0, BLOCK_BYTES).some(Boolean) ? undefined : plain.toString('utf8', BLOCK_BYTES);
  }

  /** Encrypts or decrypts the bytes that lie at `offset`, for a key that serves one file alone. */
  applyAt(offset: number, bytes: Uint8Array): Buffer {
    const counter = Buffer.alloc(BLOCK_BYTES);
    counter.writeUIntBE(Math.floor(offset / BLOCK_BYTES), BLOCK_BYTES - 6, 6);
    const cipher = this.cipher(counter);
    cipher.update(Buffer.alloc(offset % BLOCK_BYTES));
    return cipher.update(bytes);
  }

  async sync(): Promise<void> {
    if (this.isSynced) return;
    const file = await open(this.path, 'r+');
    await file.datasync().finally(() => file.close());
    this.isSynced = true;
  }

  private cipher(counter: Buffer): ReturnType<typeof createCipheriv> {
    return createCipheriv('aes-256-ctr', this.bytes.subarray(0, KEY_BYTES), counter);
  }
}
