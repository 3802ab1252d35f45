// hidden_values.jsonl while its run is open. Each opening is written just before the journal's line that needs it, so
// those that no line needs can only be the last, and cutting the file short removes them.
import { createHash } from 'node:crypto';
import {
  closeSync,
  constants,
  fdatasync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  statSync,
  writeSync,
} from 'node:fs';
import { promisify } from 'node:util';
import { BundleError, decodeUtf8, parseOpening, type Opening } from '#bundle';
import { RecorderError } from '../errors.js';
import { encodeLine, hashOfFile, LineReader } from '../journal/file-lines.js';
import { SizeBudget, type Size } from '../journal/size-budget.js';
import { Captured } from '../values/captured.js';

/** A commitment in a journal's line, also inside a start or an approval, where its quotes are escaped. */
const COMMITMENT = /\$holdfast:hidden(?:\\?":\\?"|:)([0-9a-f]{64})/g;
/** The JSON values in a line, besides those of the value that it opens. */
export const OPENING_VALUES = 3;
/** Set aside for each open call, so that it can at least be recorded as a failure. */
const FAILURE_OPENING = { bytes: 512, values: 8 } as const;
/** Through a link, another file would be cut short. */
const FLAGS = constants.O_RDWR | constants.O_APPEND | constants.O_CREAT | constants.O_NOFOLLOW;

/** Lines for the file, with the digest and the size of each. */
export interface NewOpenings {
  /** With no line feed at its end. */
  readonly text: string;
  readonly bytes: number;
  /** How many JSON values they hold. */
  readonly values: number;
  readonly lines: readonly { readonly digest: string; readonly bytes: number }[];
}

/** The file's length, and where the openings that are still needed lie. */
export interface OpeningsSummary {
  readonly length: number;
  readonly budget: Size;
  readonly offsets: readonly (readonly [digest: string, offset: number])[];
}

export class OpeningsFile {
  /** It also counts the openings whose journal line waits for space on the disk. */
  budget = new SizeBudget();
  /** Set by `load`: the first of the lines that the journal does not need, which going on would cut off. */
  firstUnneeded?: number;
  private size = 0;
  /** The file may go on after `size`. That is left until the run does go on, in case its journal is what is wrong. */
  private hasRemains = false;
  /** By line. Numbers take a tenth of the memory that digests would. */
  private readonly prefixes: number[] = [];
  private readonly offsets: number[] = [];
  private readonly needed: number[] = [];
  private readonly written = createHash('sha256');
  private readonly fd: number;
  private readonly reader: LineReader;

  constructor(readonly path: string) {
    // The rest of the bundle can be shown to anyone.
    this.fd = openSync(path, FLAGS, 0o600);
    this.reader = new LineReader(this.fd);
  }

  /** Call it for each line of a journal that is read again, and then `load`. */
  noteNeeded(journalLine: string): void {
    for (const [, digest] of journalLine.matchAll(COMMITMENT)) this.needed.push(prefixOf(digest!));
  }

  /** Further lines follow the last opening that the journal needs. Throws if the bundle would fail for one before it. */
  load(): void {
    const needed = new Set(this.needed.splice(0));
    let values = 0;
    const read = (offset: number) => this.reader.read(offset) ?? this.endLastLine(offset, needed);
    for (let line, offset = 0, number = 1; (line = read(offset)); number++) {
      const [start, opening] = [offset, openingIn(line)];
      offset += line.length + 1;
      if (opening === undefined || !needed.has(prefixOf(opening.digest))) {
        if (line.toString().trim() !== '') this.firstUnneeded ??= number;
        continue;
      }
      if (this.firstUnneeded !== undefined)
        throw new RecorderError(
          'damaged_journal',
          `line ${this.firstUnneeded} of ${this.path} is no opening of this run; once that line is removed, the run can go on or be recovered`,
        );
      this.prefixes.push(prefixOf(opening.digest));
      this.offsets.push(start);
      this.size = offset;
      values += OPENING_VALUES + new Captured(opening.value).values;
    }
    this.budget.take(this.size, values);
    hashOfFile(this.fd, this.written, this.size);
    this.hasRemains = fstatSync(this.fd).size > this.size;
  }

  /** Whether these would leave room for so many open calls to fail. */
  hasRoom({ bytes, values }: Pick<NewOpenings, 'bytes' | 'values'>, openCalls: number): boolean {
    return this.budget.has(
      bytes + openCalls * FAILURE_OPENING.bytes,
      values + openCalls * FAILURE_OPENING.values,
    );
  }

  summarize(digests: readonly string[]): OpeningsSummary {
    const offsets = digests.flatMap((digest) =>
      [...this.offsetsOf(digest)].map((offset) => [digest, offset] as const),
    );
    return { length: this.size, budget: this.budget.left, offsets };
  }

  fits({ length }: OpeningsSummary): boolean {
    return fstatSync(this.fd).size === length;
  }

  /** In place of `load`. `checkUnchanged` then fails. */
  restore({ length, budget, offsets }: OpeningsSummary): void {
    this.budget = new SizeBudget(...budget);
    this.size = length;
    for (const [digest, offset] of offsets) {
      this.prefixes.push(prefixOf(digest));
      this.offsets.push(offset);
    }
  }

  /** Undefined if it was lost or changed. */
  find(digest: string): Opening | undefined {
    for (const offset of this.offsetsOf(digest)) {
      const opening = openingIn(this.reader.read(offset));
      if (opening?.digest === digest) return opening;
    }
    return undefined;
  }

  /** The openings count only if `writeLine` returns too. Otherwise they are cut off before anything else is done. */
  appendBefore({ text, lines }: NewOpenings, writeLine: () => void): void {
    this.cutRemains();
    const bytes = encodeLine(text, 'openings');
    this.hasRemains = true;
    for (let written = 0; written < bytes.length;) written += writeSync(this.fd, bytes, written);
    writeLine();
    this.hasRemains = false;
    this.written.update(bytes);
    for (const line of lines) {
      this.prefixes.push(prefixOf(line.digest));
      this.offsets.push(this.size);
      this.size += line.bytes;
    }
  }

  cutRemains(): void {
    if (this.hasRemains) ftruncateSync(this.fd, this.size);
    this.hasRemains = false;
  }

  checkUnchanged(): void {
    this.cutRemains();
    const isInPlace = statSync(this.path, { throwIfNoEntry: false })?.ino === fstatSync(this.fd).ino;
    if (isInPlace && hashOfFile(this.fd).digest('hex') === this.written.copy().digest('hex')) return;
    throw new RecorderError(
      'damaged_journal',
      `${this.path} was changed or removed during the run, so the run is not sealed; "holdfast recover" makes a bundle with the values that are left`,
    );
  }

  async sync(): Promise<void> {
    this.cutRemains();
    await promisify(fdatasync)(this.fd);
  }

  close(): void {
    closeSync(this.fd);
  }

  /** An editor may save the file without its last line feed. */
  private endLastLine(offset: number, needed: ReadonlySet<number>): Buffer | undefined {
    const line = Buffer.alloc(fstatSync(this.fd).size - offset);
    readSync(this.fd, line, 0, line.length, offset);
    const opening = openingIn(line);
    if (opening === undefined || !needed.has(prefixOf(opening.digest))) return undefined;
    writeSync(this.fd, '\n');
    return line;
  }

  /** The latest first, since that is nearly always the one that is wanted. */
  private *offsetsOf(digest: string): Generator<number> {
    const prefix = prefixOf(digest);
    for (let line = this.prefixes.length - 1; line >= 0; line--)
      if (this.prefixes[line] === prefix) yield this.offsets[line]!;
  }
}

function openingIn(line: Buffer | undefined): Opening | undefined {
  try {
    return line && parseOpening(decodeUtf8(line).trim());
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}

/** The first 52 bits. */
function prefixOf(digest: string): number {
  return Number.parseInt(digest.slice(0, 13), 16);
}
