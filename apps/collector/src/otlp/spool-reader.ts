import { readSync } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { parseWireJson } from '#recorder';
import { forEachPaced } from './pace.js';
import { inRunOrder } from './span-order.js';
import { linesOf, type Extent, type SpanLine, type Spool } from './spool.js';
import type { Source, Span } from './wire/span.js';

/** Reads a spool's spans in a run's order, holding only where each one lies. */
export class SpoolReader {
  lines: readonly SpanLine[] = [];
  /** The lines that could not be read so far, as after a loss of power. */
  damaged = 0;
  private readonly sources = new Map<string, Extent>();
  private linesById: Map<string | undefined, SpanLine> | undefined;

  private constructor(
    readonly file: FileHandle,
    private readonly spool: Spool,
  ) {}

  static async open(spool: Spool): Promise<SpoolReader> {
    return new SpoolReader(await open(spool.path, 'r+'), spool);
  }

  async index(): Promise<void> {
    const spans: SpanLine[] = [];
    await forEachPaced(linesOf(this.spool.convert(0, await this.file.readFile())), (line) => {
      if (line.type === 'span') spans.push(line);
      else if (line.type === 'source') this.sources.set(line.id, line);
      else if (line.type === 'damaged') this.damaged++;
    });
    this.lines = inRunOrder(spans);
  }

  spanAt(line: SpanLine): Span | undefined {
    const span = this.read(line) as Span | undefined;
    if (span === undefined) this.damaged++;
    return span;
  }

  parentOf({ parent_span_id }: Span): Span | undefined {
    this.linesById ??= new Map(this.lines.map((line) => [line.id, line]));
    const line = this.linesById.get(parent_span_id);
    return line && (this.read(line) as Span | undefined);
  }

  sourceOf(line: SpanLine | undefined): Source | undefined {
    const extent = line && this.sources.get(line.source);
    const source = extent && (this.read(extent) as Source | undefined);
    // Forgotten, so that it counts once however often it is asked for.
    if (line && source === undefined && this.sources.delete(line.source)) this.damaged++;
    return source;
  }

  private read({ from, to }: Extent): unknown {
    const bytes = Buffer.allocUnsafe(to - from);
    const length = readSync(this.file.fd, bytes, 0, bytes.length, from);
    try {
      return parseWireJson(this.spool.convert(from, bytes).toString('utf8', 0, length)).value;
    } catch {
      return undefined;
    }
  }
}
