// What a journal says of each call besides its events: when it ran, and how its answer came.
import { canonicalJson, decodeUtf8, type CallDetails, type CallForm } from '#bundle';
import type { JournalFile } from './journal-file.js';
import { parseLine, type FormLine, type RequestLine } from './lines.js';

const USUAL_FORM = -1;
const PLACED_AT_ONCE = -2;

export class DetailIndex {
  /** That of the lines which come next. */
  time?: number;
  private clock = (): number | undefined => Date.now();
  /** By call. A time that is not known is NaN. */
  private readonly started: number[] = [];
  private readonly ended: number[] = [];
  private readonly formOffsets: number[] = [];
  private readonly ids = new Map<number, string>();
  private readonly chunkPositions = new Map<number, number[]>();
  private stepsAndChunks = 0;

  constructor(private readonly file: JournalFile) {}

  /** Whether any call took its place when it ended. */
  get hasForms(): boolean {
    return this.formOffsets.some((offset) => offset !== PLACED_AT_ONCE);
  }

  /** Dates the lines that `write` adds, in place of the clock. `time` is undefined if it is not known. */
  at<T>(time: number | undefined, write: () => T): T {
    const { clock } = this;
    this.clock = () => time;
    try {
      return write();
    } finally {
      this.clock = clock;
    }
  }

  /** Call it before each line. */
  noteTime(): void {
    const time = this.clock();
    if (time === this.time) return;
    this.file.appendWithNext(`{"time":${time ?? null}}`);
    this.time = time;
  }

  noteForm(formOf: number, form: CallForm): void {
    const text = canonicalJson(form);
    if (text !== '{}') this.addForm(formOf, this.file.appendWithNext(`{"form":${text},"formOf":${formOf}}`));
  }

  /** With no `request`, the call took its place at once. */
  addCall(request?: RequestLine): void {
    this.started.push(this.time ?? NaN);
    this.ended.push(NaN);
    this.formOffsets.push(request ? USUAL_FORM : PLACED_AT_ONCE);
    if (request?.id !== undefined) this.ids.set(request.call, request.id);
  }

  addForm(call: number, offset: number): void {
    this.formOffsets[call] = offset;
  }

  addStep(): void {
    this.stepsAndChunks++;
  }

  addChunk(call: number): void {
    const chunks = this.chunkPositions;
    if (!chunks.has(call)) chunks.set(call, []);
    chunks.get(call)!.push(this.stepsAndChunks++);
  }

  addEnd(call: number): void {
    this.ended[call] = this.time ?? NaN;
  }

  /** After lines that were not read. Whichever time they end with, the next line gets its own. */
  skipTo(calls: number): void {
    this.started.length = this.ended.length = this.formOffsets.length = calls;
    this.time = NaN;
  }

  *calls(): Generator<CallDetails> {
    for (const [call, offset] of this.formOffsets.entries()) {
      const [started, ended] = [this.started[call]!, this.ended[call]!].map((time) =>
        Number.isNaN(time) ? undefined : new Date(time).toISOString(),
      );
      const [chunks, id] = [this.chunkPositions.get(call), this.ids.get(call)];
      yield { call, chunks, ended, form: this.formAt(offset), id, started };
    }
  }

  private formAt(offset: number): CallForm | undefined {
    if (offset === PLACED_AT_ONCE) return undefined;
    return offset === USUAL_FORM ? {} : parseLine<FormLine>(decodeUtf8(this.file.read(offset)!)).form;
  }
}
