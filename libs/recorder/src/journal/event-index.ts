import { hexToBytes } from '@noble/hashes/utils.js';
import {
  APPROVAL_ROLE,
  canonicalJson,
  decodeUtf8,
  isDrop,
  opEvent,
  readRecorderStep,
  stepEvent,
  WitnessChain,
  type Approval,
  type Json,
  type Op,
  type Step,
  type Witnessed,
} from '#bundle';
import type { NewOpenings } from '../hiding/openings-file.js';
import { DetailIndex } from './detail-index.js';
import type { JournalFile } from './journal-file.js';
import { KeyIndex } from './key-index.js';
import {
  parseLine,
  stepOf,
  stepTextOf,
  type CallLine,
  type ChunkLine,
  type NoteLine,
  type RequestLine,
} from './lines.js';

/** The end of the longest prefix of a run in which each step has all its ops. */
export interface WholePoint {
  readonly events: number;
  readonly root: string;
}

/** The tool's name is as the agent spelled it. */
export type Attempt = Pick<Op, 'step' | 'tool_call_idx' | 'tool_name' | 'request'>;

interface UnplacedCall {
  readonly line: RequestLine;
  readonly offset: number;
  readonly chunkOffsets: number[];
  /** What its approval step says, if it has one. */
  approved?: boolean;
  resultKey?: string;
}

/** Enough to go on with a run whose calls all take their place when they end, and yield nothing. */
export interface IndexSummary extends WholePoint {
  readonly calls: number;
  readonly nextStep: number;
  readonly unstarted?: number;
  readonly open: readonly Pick<UnplacedCall, 'offset' | 'approved'>[];
  readonly keys: ReturnType<KeyIndex['latest']>;
  /** The ops of the calls that have those keys. */
  readonly ops: readonly (readonly [call: number, event: number, offset: number])[];
}

const UNANSWERED = -1;
const OP = -1;

/**
 * Puts the journal's lines, which are in the order in which things happened, into the order of the chain.
 * It keeps only their offsets, so a slow call costs no memory for all that finishes behind it.
 */
export class EventIndex {
  readonly chain: WitnessChain;
  /** The open calls that have no place in the chain yet, by index. */
  readonly unplaced = new Map<number, UnplacedCall>();
  /** The one of them that has no start step. Nothing has been recorded since its request. */
  unstarted?: RequestLine;
  nextStep = 0;
  readonly keys = new KeyIndex();
  readonly details: DetailIndex;
  /** By event. */
  private readonly offsets: number[] = [];
  private readonly stepNumbers: number[] = [];
  /** By call. */
  private readonly opEvents: number[] = [];
  /** For each open call whose step is in the chain, the event of its op. */
  private readonly awaited = new Map<number, number>();
  #wholeEvents = 0;

  constructor(
    readonly file: JournalFile,
    witnessed: Witnessed,
  ) {
    this.chain = new WitnessChain(canonicalJson(witnessed));
    this.details = new DetailIndex(file);
  }

  /** How many calls have been requested: the next one's index. */
  get calls(): number {
    return this.opEvents.length;
  }

  /** How many events have a place. The chain stops short of that at an op that is awaited. */
  get events(): number {
    return this.offsets.length;
  }

  get wholeEvents(): number {
    return this.#wholeEvents;
  }

  get whole(): WholePoint {
    return { events: this.#wholeEvents, root: this.chain.stateAt(this.#wholeEvents)! };
  }

  /** `text` is the line's canonical JSON. */
  write(line: CallLine, text: string, openings?: NewOpenings): void {
    this.details.noteTime();
    this.add(line, this.file.append(text, openings));
  }

  /** For a line that cannot be refused, such as an op that must end its call while the disk is full. */
  writeOrQueue(line: CallLine, text = canonicalJson(line), openings?: NewOpenings): void {
    this.details.noteTime();
    this.add(line, this.file.appendOrQueue(text, openings));
  }

  /** Call it just before the op is written. */
  noteKey(keyOf: number, key: string): void {
    this.add({ key, keyOf }, this.file.appendWithNext(`{"key":"${key}","keyOf":${keyOf}}`));
  }

  get openCalls(): number {
    return this.awaited.size + this.unplaced.size;
  }

  get hasOpenCalls(): boolean {
    return this.openCalls > 0;
  }

  /** Takes in a line that is in the journal at `offset`. */
  add(line: CallLine, offset: number): void {
    if ('tool_call_idx' in line) this.addOp(line, offset);
    else if ('request' in line) this.addRequest(line, offset);
    else if ('tool_requests' in line) this.addStep(line, offset);
    else if ('note' in line) this.addNote(line, offset);
    else if ('keyOf' in line) this.unplacedCall(line.keyOf).resultKey = line.key;
    else if ('chunkOf' in line) this.addChunk(line, offset);
    else if ('formOf' in line) this.details.addForm(this.unplacedCall(line.formOf).line.call, offset);
    else if ('time' in line) this.details.time = line.time ?? undefined;
    else throw new Error('it is no line of a journal');
  }

  /** The stored form of each step. */
  *steps(): Generator<string> {
    for (let event = 0; event < this.events; event++) {
      if (this.stepNumbers[event] === OP) continue;
      const text = this.textAt(this.offsets[event]!);
      if (text.startsWith('{"call"')) yield stepTextOf(text, this.stepNumbers[event]!);
      else yield text.startsWith('{"key"') ? text.slice(text.indexOf('{', 1), -1) : text;
    }
  }

  /** The stored form of the op of each call that has ended, by index. */
  *ops(): Generator<string> {
    for (const event of this.opEvents) {
      const offset = this.offsets[event] ?? UNANSWERED;
      if (offset !== UNANSWERED) yield this.textAt(offset);
    }
  }

  /** Undefined unless the call has ended. */
  opOf(call: number): Op | undefined {
    const offset = this.offsets[this.opEvents[call]!] ?? UNANSWERED;
    return offset === UNANSWERED ? undefined : parseLine<Op>(this.textAt(offset));
  }

  summarize(): IndexSummary {
    const { calls, nextStep, opEvents, offsets } = this;
    const keys = this.keys.latest((call) => this.unplaced.has(call));
    const ended = keys.flatMap(([, call]) => (call === undefined || this.unplaced.has(call) ? [] : call));
    return {
      ...this.whole,
      calls,
      nextStep,
      unstarted: this.unstarted?.call,
      open: Array.from(this.unplaced.values(), ({ offset, approved }) => ({ offset, approved })),
      keys,
      ops: ended.map((call) => [call, opEvents[call]!, offsets[opEvents[call]!]!]),
    };
  }

  /** In place of all the lines so far, which leave holes. It can then take lines, but cannot give a bundle. */
  restore({ events, root, calls, nextStep, unstarted, open, keys, ops }: IndexSummary): void {
    this.chain.skipTo(events, hexToBytes(root));
    this.offsets.length = this.stepNumbers.length = this.#wholeEvents = events;
    this.opEvents.length = calls;
    this.details.skipTo(calls);
    this.nextStep = nextStep;
    for (const { offset, approved } of open) {
      const line = parseLine<RequestLine>(this.textAt(offset));
      this.unplaced.set(line.call, { line, offset, chunkOffsets: [], approved });
      if (line.call === unstarted) this.unstarted = line;
    }
    for (const [key, call] of keys) this.keys.add(key, call);
    for (const [call, event, offset] of ops) [this.opEvents[call], this.offsets[event]] = [event, offset];
  }

  /** The open calls whose step is in the chain. */
  *awaitedCalls(): Generator<Attempt> {
    let [step, first] = [undefined as Step | undefined, 0];
    for (const [tool_call_idx, event] of this.awaited) {
      if (step === undefined || event - first >= step.tool_requests.length) {
        for (first = event; this.stepNumbers[first - 1] === OP;) first--;
        step = this.record(first - 1) as Step;
      }
      const { arguments: request, tool_name } = step.tool_requests[event - first]!;
      yield { request, step: step.step, tool_call_idx, tool_name };
    }
  }

  /** What an open call has yielded. */
  chunksOf(call: number): Json[] {
    return this.unplacedCall(call).chunkOffsets.map(
      (offset) => parseLine<ChunkLine>(this.textAt(offset)).value!,
    );
  }

  private addRequest(line: RequestLine, offset: number): void {
    if (line.call !== this.calls) throw new Error(`call ${line.call} is out of order`);
    this.unplaced.set(line.call, { line, offset, chunkOffsets: [] });
    this.unstarted = line;
    if (line.key !== undefined) this.keys.add(line.key, line.call);
    this.opEvents.push(UNANSWERED);
    this.details.addCall(line);
  }

  private addNote({ key, note }: NoteLine, offset: number): void {
    this.keys.add(key);
    this.addStep(note, offset);
  }

  private addStep(step: Step, offset: number): void {
    const event = this.place(step.step, offset);
    for (let i = 0; i < step.tool_requests.length; i++) {
      this.awaited.set(this.calls, this.events);
      this.opEvents.push(this.place(OP, UNANSWERED));
      this.details.addCall();
    }
    this.extendChain(event, step);
    const approval =
      step.role === APPROVAL_ROLE ? (readRecorderStep(step) as Approval | undefined) : undefined;
    const call = approval && this.unplaced.get(approval.call);
    if (call) call.approved = approval.approved;
  }

  private addOp(op: Op, offset: number): void {
    const index = op.tool_call_idx;
    let event = this.awaited.get(index);
    if (event === undefined) {
      const call = this.unplacedCall(index);
      const stepEvent = this.place(op.step, call.offset);
      this.opEvents[index] = event = this.place(OP, UNANSWERED);
      this.unplaced.delete(index);
      if (call.resultKey !== undefined && !isDrop(op)) this.keys.add(call.resultKey, index);
      this.extendChain(stepEvent, stepOf(call.line, op.step));
    }
    this.awaited.delete(index);
    this.offsets[event] = offset;
    this.details.addEnd(index);
    this.extendChain(event, op);
  }

  private addChunk({ chunkOf, value }: ChunkLine, offset: number): void {
    const { chunkOffsets } = this.unplacedCall(chunkOf);
    if (value !== undefined) chunkOffsets.push(offset);
    this.details.addChunk(chunkOf);
  }

  /** Returns the new event. */
  private place(stepNumber: number, offset: number): number {
    if (stepNumber !== OP) {
      this.nextStep = stepNumber + 1;
      this.details.addStep();
      this.unstarted = undefined;
    }
    this.stepNumbers.push(stepNumber);
    return this.offsets.push(offset) - 1;
  }

  /** As far as there is no gap. `record` is that of `event`, which saves reading it back. */
  private extendChain(event: number, record: Step | Op): void {
    const { chain, offsets, stepNumbers } = this;
    while ((offsets[chain.events] ?? UNANSWERED) !== UNANSWERED) {
      const next = chain.events === event ? record : this.record(chain.events);
      chain.append('tool_requests' in next ? stepEvent(next) : opEvent(next));
      if (stepNumbers[chain.events] !== OP) this.#wholeEvents = chain.events;
    }
  }

  private unplacedCall(index: number): UnplacedCall {
    const call = this.unplaced.get(index);
    if (call === undefined) throw new Error(`call ${index} is not open`);
    return call;
  }

  private textAt(offset: number): string {
    return decodeUtf8(this.file.read(offset)!);
  }

  private record(event: number): Step | Op {
    const line = parseLine<Step | Op | RequestLine | NoteLine>(this.textAt(this.offsets[event]!));
    if ('note' in line) return line.note;
    return 'call' in line ? stepOf(line, this.stepNumbers[event]!) : line;
  }
}
