import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';

/** A longer body is recorded by its size and hash. In base64, this much is still within a value's limit. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;

export type Content = string | Uint8Array;

export interface Omitted {
  readonly bytes: number;
  readonly sha256: string;
}

export type StoredBody = { readonly body: Content } | { readonly omitted: Omitted };

/** Text wherever that loses nothing, so that people can read it and a policy can test it. */
export function contentOf(bytes: Uint8Array): Content {
  if (!isUtf8(bytes) || bytes.includes(0)) return new Uint8Array(bytes);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

export function bytesOf(content: Content): Uint8Array {
  return typeof content === 'string' ? Buffer.from(content) : content;
}

export function storedBody(bytes: Uint8Array): StoredBody {
  if (bytes.length <= MAX_BODY_BYTES) return { body: contentOf(bytes) };
  return { omitted: new BodyMeter().add(bytes).omitted() };
}

/** The size and hash of a body that comes in parts. */
export class BodyMeter {
  readonly #hash = createHash('sha256');
  #bytes = 0;

  get isOverLimit(): boolean {
    return this.#bytes > MAX_BODY_BYTES;
  }

  add(bytes: Uint8Array): this {
    this.#hash.update(bytes);
    this.#bytes += bytes.length;
    return this;
  }

  omitted(): Omitted {
    return { bytes: this.#bytes, sha256: this.#hash.digest('hex') };
  }
}
