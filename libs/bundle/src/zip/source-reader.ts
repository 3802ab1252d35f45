import type { ByteSource } from '../folders/folder.js';
import { pastZipLimit } from './limits.js';

const BLOCK_BYTES = 2 ** 16;
/** The directory is read in one piece. This leaves each entry over 400 bytes. */
const MAX_DIRECTORY_BYTES = 128 * 2 ** 20;

/** Reads ahead, since each entry's header takes three small reads, and a browser needs a round trip for each. */
export class SourceReader {
  private block: { offset: number; bytes: Uint8Array } = { offset: 0, bytes: new Uint8Array() };

  constructor(
    private readonly source: ByteSource,
    private readonly zip: string,
  ) {}

  async read(offset: number, wanted: number): Promise<Uint8Array> {
    const length = Math.min(wanted, this.source.size - offset);
    if (offset < 0 || length <= 0) return new Uint8Array();
    if (length > MAX_DIRECTORY_BYTES)
      throw pastZipLimit(this.zip, `has a directory of more than ${MAX_DIRECTORY_BYTES / 2 ** 20} MiB`);
    if (length >= BLOCK_BYTES) return plain(await this.source.read(offset, length));
    let { block } = this;
    if (offset < block.offset || offset + length > block.offset + block.bytes.length) {
      const bytes = await this.source.read(offset, Math.min(BLOCK_BYTES, this.source.size - offset));
      this.block = block = { offset, bytes: plain(bytes) };
    }
    return block.bytes.slice(offset - block.offset, offset - block.offset + length);
  }
}

/** A Buffer's `slice` makes no copy. */
function plain({ buffer, byteOffset, length }: Uint8Array): Uint8Array {
  return new Uint8Array(buffer, byteOffset, length);
}
