import { createHash } from 'node:crypto';
import { closeSync, fdatasync, fstatSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { isDiskFull } from '#service/durable-file';
import { RecorderError } from '../errors.js';
import type { Hiding } from '../hiding/hiding.js';
import type { NewOpenings } from '../hiding/openings-file.js';
import { encodeLine, hashOfFile, LineReader } from './file-lines.js';

/** An append-only file of lines, each known by its offset. A line is with the kernel once `append` returns. */
export class JournalFile {
  /** In a hidden run, a line and its openings are written, queued, checked and synced together. */
  hiding?: Hiding;
  private size = 0;
  /** Lines that wait for space on the disk, by offset. In a file that is only read, all new lines stay here. */
  private readonly queued = new Map<number, { text: string; openings?: NewOpenings }>();
  /** Short ASCII lines that go out with the next, which saves each a write of its own. */
  private prefix = '';
  /** After a failure other than a full disk the file may end in half a line, which only the last one may be. */
  private broken?: RecorderError;
  private readonly reader: LineReader;
  private readonly fd: number;
  private readonly written = createHash('sha256');

  constructor(
    readonly path: string,
    private readonly flags: 'ax+' | 'a+' | 'r',
  ) {
    this.fd = openSync(path, flags);
    this.reader = new LineReader(this.fd);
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
  append(text: string, openings?: NewOpenings): number {
    if (this.flags === 'r') return this.queue(text);
    this.flush();
    const offset = this.size + this.prefix.length;
    this.size += this.write(this.prefix + text, this.size, openings);
    if (openings) this.hiding!.openings.budget.take(openings.bytes, openings.values);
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
  appendOrQueue(text: string, openings?: NewOpenings): number {
    try {
      return this.append(text, openings);
    } catch (error) {
      if (this.broken) throw error;
      return this.queue(text, openings);
    }
  }

  /** Throws unless every line is in the file. */
  flush(): void {
    if (this.broken) throw this.broken;
    for (const [offset, { text, openings }] of this.queued) {
      this.write(text, offset, openings);
      this.queued.delete(offset);
    }
  }

  /** The line that starts there, valid until the next read; undefined if it has no end. */
  read(offset: number): Buffer | undefined {
    const queued = this.queued.get(offset);
    return queued ? Buffer.from(queued.text) : this.reader.read(offset);
  }

  /** The root comes from memory and the bundle from this file, so they agree only if nothing else has written here. */
  checkUnchanged(): void {
    this.flush();
    this.hiding?.openings.checkUnchanged();
    if (hashOfFile(this.fd).digest('hex') === this.written.copy().digest('hex')) return;
    throw new RecorderError(
      'damaged_journal',
      `the journal ${this.path} was changed during the run, so the run is not sealed; "holdfast recover" compares it with the run's marks`,
    );
  }

  /** Makes what was appended survive a loss of power. */
  async sync(): Promise<void> {
    this.flush();
    await Promise.all([this.hiding?.sync(), promisify(fdatasync)(this.fd)]);
  }

  close(): void {
    closeSync(this.fd);
    this.hiding?.openings.close();
  }

  private queue(text: string, openings?: NewOpenings): number {
    const { prefix } = this;
    this.prefix = '';
    for (const line of prefix.split('\n').slice(0, -1)) this.queue(line);
    const offset = this.size;
    this.queued.set(offset, { text, openings });
    if (openings) this.hiding!.openings.budget.take(openings.bytes, openings.values);
    this.size += Buffer.byteLength(text) + 1;
    return offset;
  }

  /** `offset` is the file's length. Returns the line's. */
  private write(text: string, offset: number, openings?: NewOpenings): number {
    const line = encodeLine(text, 'journal');
    try {
      if (openings?.bytes) this.hiding!.openings.appendBefore(openings, () => this.writeWhole(line));
      else this.writeWhole(line);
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

  private writeWhole(line: Buffer): void {
    for (let written = 0; written < line.length;) written += writeSync(this.fd, line, written);
  }

  private cutTo(length: number): boolean {
    try {
      ftruncateSync(this.fd, length);
      this.hiding?.openings.cutRemains();
      return true;
    } catch {
      return false;
    }
  }
}
