// Reading and writing the lines of an open file, with buffers that all such files share.
import { createHash, type Hash } from 'node:crypto';
import { readSync } from 'node:fs';

const FIRST_READ_BYTES = 4096;
/** A process may have thousands of files open, so none keeps the room that a longer line took. */
const KEPT_READ_BYTES = 32 * 1024;
const CHUNK_BYTES = 256 * 1024;
const LF = 0x0a;

/** Two, since a journal's line is written while its openings are still in use. */
const scratch: { journal?: Buffer; openings?: Buffer } = {};
const scratchFor = (use: keyof typeof scratch): Buffer =>
  (scratch[use] ??= Buffer.allocUnsafeSlow(CHUNK_BYTES));

export class LineReader {
  private buffer = Buffer.allocUnsafeSlow(FIRST_READ_BYTES);

  constructor(private readonly fd: number) {}

  /** The line that starts there, valid until the next read; undefined if it has no end. */
  read(offset: number): Buffer | undefined {
    for (let length = FIRST_READ_BYTES; ; length *= 2) {
      const buffer = length > this.buffer.length ? Buffer.allocUnsafeSlow(length) : this.buffer;
      if (length <= KEPT_READ_BYTES) this.buffer = buffer;
      const bytes = buffer.subarray(0, readSync(this.fd, buffer, 0, length, offset));
      const end = bytes.indexOf(LF);
      if (end !== -1) return bytes.subarray(0, end);
      if (bytes.length < length) return undefined;
    }
  }
}

/** Adds an open file, as far as `end`, to a SHA-256. */
export function hashOfFile(fd: number, hash = createHash('sha256'), end = Infinity): Hash {
  const chunk = scratchFor('journal');
  const read = (at: number): number => readSync(fd, chunk, 0, Math.min(chunk.length, end - at), at);
  for (let at = 0, length; (length = read(at)) > 0; at += length) hash.update(chunk.subarray(0, length));
  return hash;
}

/** With its line feed. It is valid until the next one for the same `use`. */
export function encodeLine(text: string, use: keyof typeof scratch): Buffer {
  if (3 * text.length >= CHUNK_BYTES) return Buffer.from(`${text}\n`);
  const line = scratchFor(use);
  const length = line.write(text);
  line[length] = LF;
  return line.subarray(0, length + 1);
}
