import { createHash } from 'node:crypto';
import { closeSync, fdatasync, fstatSync, ftruncateSync, openSync, readSync, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { isDiskFull } from '#service/durable-file';
import { RecorderError } from '../errors.js';

const FIRST_READ_BYTES = 4096;
/** A process may have thousands of journals open, so none keeps the room that a longer line took. */
const KEPT_READ_BYTES = 32 * 1024;
const CHUNK_BYTES = 256 * 1024;
const LF = 0x0a;

/** For all journals, each of which is done with it before it returns. */
const scratch = Buffer.allocUnsafeSlow(CHUNK_BYTES);

/** An append-only file of lines, each known by its offset. A line is with the kernel once `append` returns. */
export class JournalFile {
  private size = 0;
  /** Lines that wait for space on the disk, by offset. In a file that is only read, all new lines stay here. */
  private readonly queued = new Map<number, string>();
  /** Short ASCII lines that go out with the next, which saves each a write of its own. */
  private prefix = '';
  /** After a failure other than a full disk the file may end in half a line, which only the last one may be. */
  private broken?: RecorderError;
  private buffer = Buffer.allocUnsafeSlow(FIRST_READ_BYTES);
  private readonly fd: number;
  private readonly written = createHash('sha256');

  constructor(
    readonly path: string,
    private readonly flags: 'ax+' | 'a+' | 'r',
  ) {
    this.fd = openSync(path, flags);
  }

  /** Gives each line that the file has, with its offset; further lines then follow those. A torn last line is left out. */
  *load(): Generator<[line: Buffer, offset: number]> {
    for (let line; (line = this.read(this.size));) {
      const offset = this.size;
      this.size += line.length + 1;
      this.written.update(line).update('\n');
      yield [line, offset];
    }
    if (this.flags === 'a+') ftruncateSync(this.fd, this.size);
  }

  /** In place of the rest of `load`, if the file has that length. `checkUnchanged` then fails. */
  skipTo(length: number): boolean {
    if (fstatSync(this.fd).size !== length) return false;
    this.size = length;
    return true;
  }

  /** Throws unless every line is in the file. */
  get length(): number {
    this.flush();
    return this.size;
  }

  /** Writes the whole line, and returns its offset; or throws, and leaves none of it. */
  append(text: string): number {
    if (this.flags === 'r') return this.queue(text);
    this.flush();
    const offset = this.size + this.prefix.length;
    this.size += this.write(this.prefix + text, this.size);
    this.prefix = '';
    return offset;
  }

  /** Returns the offset that the line will have. */
  appendWithNext(ascii: string): number {
    const offset = this.size + this.prefix.length;
    this.prefix += `${ascii}\n`;
    return offset;
  }

  /** For a line that cannot be refused. On a full disk it waits in memory, and no later line overtakes it. */
  appendOrQueue(text: string): number {
    try {
      return this.append(text);
    } catch (error) {
      if (this.broken) throw error;
      return this.queue(text);
    }
  }

  /** Throws unless every line is in the file. */
  flush(): void {
    if (this.broken) throw this.broken;
    for (const [offset, text] of this.queued) {
      this.write(text, offset);
      this.queued.delete(offset);
    }
  }

  /** The line that starts there, valid until the next read; undefined if it has no end. */
  read(offset: number): Buffer | undefined {
    if (this.queued.has(offset)) return Buffer.from(this.queued.get(offset)!);
    for (let length = FIRST_READ_BYTES; ; length *= 2) {
      const buffer = length > this.buffer.length ? Buffer.allocUnsafeSlow(length) : this.buffer;
      if (length <= KEPT_READ_BYTES) this.buffer = buffer;
      const bytes = buffer.subarray(0, readSync(this.fd, buffer, 0, length, offset));
      const end = bytes.indexOf(LF);
      if (end !== -1) return bytes.subarray(0, end);
      if (bytes.length < length) return undefined;
    }
  }

  /** The root comes from memory and the bundle from this file, so they agree only if nothing else has written here. */
  checkUnchanged(): void {
    this.flush();
    if (hashOfFile(this.fd) === this.written.copy().digest('hex')) return;
    throw new RecorderError(
      'damaged_journal',
      `the journal ${this.path} was changed during the run, so the run is not sealed; "holdfast recover" compares it with the run's marks`,
    );
  }

  /** Makes what was appended survive a loss of power. */
  async sync(): Promise<void> {
    this.flush();
    await promisify(fdatasync)(this.fd);
  }

  close(): void {
    closeSync(this.fd);
  }

  private queue(text: string): number {
    const { prefix } = this;
    this.prefix = '';
    for (const line of prefix.split('\n').slice(0, -1)) this.queue(line);
    const offset = this.size;
    this.queued.set(offset, text);
    this.size += Buffer.byteLength(text) + 1;
    return offset;
  }

  /** `offset` is the file's length. Returns the line's. */
  private write(text: string, offset: number): number {
    const line = encodeLine(text);
    try {
      for (let written = 0; written < line.length;) written += writeSync(this.fd, line, written);
      this.written.update(line);
      return line.length;
    } catch (cause) {
      const isTransient = isDiskFull(cause) && this.cutTo(offset);
      const failure = new RecorderError(
        'unwritable',
        `cannot write the journal ${this.path} (${(cause as Error).message}), so no further tool will run` +
          `${isTransient ? ' until there is room' : ''}; if the run ends unsealed, "holdfast recover" makes a bundle of what it holds`,
        { cause },
      );
      if (!isTransient) this.broken = failure;
      throw failure;
    }
  }

  private cutTo(length: number): boolean {
    try {
      ftruncateSync(this.fd, length);
      return true;
    } catch {
      return false;
    }
  }
}

/** The SHA-256 of an open file, in hex. */
export function hashOfFile(fd: number): string {
  const hash = createHash('sha256');
  for (let at = 0, length; (length = readSync(fd, scratch, 0, scratch.length, at)) > 0; at += length)
    hash.update(scratch.subarray(0, length));
  return hash.digest('hex');
}

function encodeLine(text: string): Buffer {
  if (3 * text.length >= scratch.length) return Buffer.from(`${text}\n`);
  const length = scratch.write(text);
  scratch[length] = LF;
  return scratch.subarray(0, length + 1);
}
