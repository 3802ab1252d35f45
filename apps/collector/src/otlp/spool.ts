// The spans of one future run, in the order of their arrival. The file is open only while it is read or written.
//
//     source <id> <JSON>
//     span <id> <parent or -> <local or remote> <start> <digest> <weight> <source id> <JSON>
//     run <name> <ending>          nothing but another such line follows; the last one counts
//
// That of a hidden run is encrypted, under a key beside it that goes when it does. A release that cannot hide passes over its name.
import { closeSync, ftruncateSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { TemporaryKey } from '#recorder';

export const HIDDEN_SUFFIX = '.hidden';
export const KEY_SUFFIX = '.key';

/**
 * A bundle's files hold 256 MiB and 10 million values each. Escaping can double a span's text, and the recorder wants
 * three times a call's arguments free, so these leave room for any mix of spans.
 */
const MAX_SPOOL_WEIGHT = 48 * 2 ** 20;
export const MAX_SPAN_WEIGHT = 32 * 2 ** 20;
/** The most that a bundle adds to one value, as when it tags a fraction. */
const VALUE_WEIGHT = 32;
/** All that stands before a line's JSON, with room to spare. */
const HEAD_BYTES = 256;
const LINE_FEED = 0x0a;

const SPAN_HEAD = /^span (\w{16}) (\w{16}|-) (local|remote) (\d+) (\d+) (\d+) (\w{32}) /;
const SOURCE_HEAD = /^source (\w{32}) /;
const RUN_LINE = /^run ([\da-f]{32}(?:-\d+)?) (complete|abandoned|continued)$/;

/** Why a spool takes no more spans. `continued` means that it was full. */
export type Ending = 'complete' | 'abandoned' | 'continued';

export interface SpanHead {
  readonly id: string;
  readonly parent: string | undefined;
  readonly isParentRemote: boolean;
  /** Nanoseconds, in decimal. */
  readonly start: string;
  readonly digest: number;
  readonly weight: number;
}

export interface SpooledSource {
  readonly id: string;
  readonly json: string;
}

export interface SpooledSpan extends SpanHead {
  readonly source: SpooledSource;
  readonly json: string;
}

/** Where a line's JSON lies in the file. */
export interface Extent {
  readonly from: number;
  readonly to: number;
}

export type SpanLine = { readonly type: 'span'; readonly source: string } & SpanHead & Extent;
type Line =
  | SpanLine
  | ({ readonly type: 'source'; readonly id: string } & Extent)
  | { readonly type: 'run'; readonly name: string; readonly ending: Ending }
  | { readonly type: 'damaged' };

/** Bytes, and more for each value that parsing might find, also in JSON that is inside a string. */
export function weightOf(json: string): number {
  let weight = Buffer.byteLength(json);
  for (const mark of ',[{')
    for (let at = json.indexOf(mark); at >= 0; at = json.indexOf(mark, at + 1)) weight += VALUE_WEIGHT;
  return weight;
}

/** A last line without its line feed was never acknowledged, and is passed over. */
export function* linesOf(file: Buffer): Generator<Line> {
  for (let from = 0, to; (to = file.indexOf(LINE_FEED, from)) >= 0; from = to + 1) {
    const head = file.toString('latin1', from, Math.min(to, from + HEAD_BYTES));
    let match;
    if ((match = SPAN_HEAD.exec(head))) {
      yield {
        type: 'span',
        // Not the match, which would keep the whole head in memory for as long as the trace is open.
        id: file.toString('latin1', from + 5, from + 21),
        parent: match[2] === '-' ? undefined : match[2],
        isParentRemote: match[3] === 'remote',
        start: match[4]!,
        digest: Number(match[5]),
        weight: Number(match[6]),
        source: match[7]!,
        from: from + match[0].length,
        to,
      };
    } else if ((match = SOURCE_HEAD.exec(head)))
      yield { type: 'source', id: match[1]!, from: from + match[0].length, to };
    else if ((match = RUN_LINE.exec(head)))
      yield { type: 'run', name: match[1]!, ending: match[2] as Ending };
    else yield { type: 'damaged' };
  }
}

export class Spool {
  spans = 0;
  /** Once it is set, no span is added. */
  ending: Ending | undefined;
  /** The run that it is being made into. */
  name: string | undefined;
  private weight = 0;
  private bytes = 0;
  /** Whether the file may go on after `bytes`. */
  private isTorn = false;
  private readonly sources = new Set<string>();

  private key: TemporaryKey | undefined;

  constructor(readonly path: string) {}

  get isHidden(): boolean {
    return this.path.endsWith(HIDDEN_SUFFIX);
  }

  /** Turns the bytes at `offset` into what the file holds there, or back. */
  convert(offset: number, bytes: Buffer): Buffer {
    return this.isHidden
      ? (this.key ??= new TemporaryKey(this.path + KEY_SUFFIX)).applyAt(offset, bytes)
      : bytes;
  }

  async syncKey(): Promise<void> {
    await this.key?.sync();
  }

  remove(): void {
    rmSync(this.path, { force: true });
    if (this.isHidden) rmSync(this.path + KEY_SUFFIX, { force: true });
  }

  /** Reads what an earlier process left. */
  restore(onSpan: (span: SpanHead) => void): void {
    const file = this.convert(0, readFileSync(this.path));
    for (const line of linesOf(file)) {
      if (line.type === 'run') [this.name, this.ending] = [line.name, line.ending];
      if (line.type === 'source') {
        this.sources.add(line.id);
        this.weight += weightOf(file.toString('utf8', line.from, line.to));
      }
      if (line.type !== 'span') continue;
      this.spans++;
      this.weight += line.weight;
      onSpan(line);
    }
    this.bytes = file.lastIndexOf(LINE_FEED) + 1;
    this.isTorn = this.bytes < file.length;
  }

  /** Appends the first of `spans`, as many as fit, and returns how many. If it throws, none counts. */
  append(spans: readonly SpooledSpan[]): number {
    const sources = new Set<string>();
    let [text, weight, count] = ['', this.weight, 0];
    for (const span of spans) {
      const { id, parent = '-', isParentRemote, start, digest, source, json } = span;
      const isNewSource = !this.sources.has(source.id) && !sources.has(source.id);
      const added = span.weight + (isNewSource ? weightOf(source.json) : 0);
      if (weight + added > MAX_SPOOL_WEIGHT) break;
      if (isNewSource) text += `source ${source.id} ${source.json}\n`;
      const place = isParentRemote ? 'remote' : 'local';
      text += `span ${id} ${parent} ${place} ${start} ${digest} ${span.weight} ${source.id} ${json}\n`;
      sources.add(source.id);
      weight += added;
      count++;
    }
    this.write(text);
    for (const id of sources) this.sources.add(id);
    this.weight = weight;
    this.spans += count;
    return count;
  }

  /** Comes before the run's folder is made, so that after a crash the folder is known to be this spool's. */
  claim(name: string): void {
    this.write(`run ${name} ${this.ending}\n`);
    this.name = name;
  }

  private write(text: string): void {
    const bytes = this.convert(this.bytes, Buffer.from(text));
    const file = openSync(this.path, 'a', 0o600);
    try {
      if (this.isTorn) ftruncateSync(file, this.bytes);
      this.isTorn = true;
      writeFileSync(file, bytes);
      this.isTorn = false;
      this.bytes += bytes.length;
    } catch (error) {
      // Some lines may be whole, and the exporter is about to send them again.
      ftruncateSync(file, this.bytes);
      throw error;
    } finally {
      closeSync(file);
    }
  }
}
