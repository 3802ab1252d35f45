import {
  APPROVAL_ROLE,
  canonicalJson,
  START_ROLE,
  type Approval,
  type CallForm,
  type Json,
  type Op,
  type Start,
  type Step,
} from '#bundle';
import { outputOf, unrecordable, type Answer } from '../calls/answer.js';
import { Captured } from '../values/captured.js';
import { invalidOption } from '../errors.js';
import { Draft } from '../hiding/draft.js';
import type { Hiding } from '../hiding/hiding.js';
import type { Attempt, EventIndex } from './event-index.js';
import { parseLine, type RequestNotes } from './lines.js';
import { EVENT_LIMITS, openingsFull, runFull, SizeBudget, type Size } from './size-budget.js';

const LAST_STEP = 2 ** 32 - 1;
const DISK_FULL = 'the disk was full';
/** Set aside with each request, so that its op fits in the transcript at least as a failure. */
const OP_FRAME = { bytes: 384, values: 16 } as const;
/** A step without its texts and requests. */
const STEP_FRAME = { bytes: 128, values: 7 } as const;
const TWO_STEPS_VALUES = 2 * STEP_FRAME.values + 2;
/** A size and hash would be no shorter. */
const SHORT_TEXT = 128;
const SPARE = { bytes: 2 ** 14, values: 1000 } as const;

/** By default its number is the next. */
export type StepHeading = Omit<Step, 'tool_requests' | 'step'> & { readonly step?: number };

export interface CapturedRequest {
  readonly name: string;
  readonly args: Captured;
}

/** What is left of each budget, and what is set aside for a start step. */
export interface WriterSummary {
  readonly trace: Size;
  readonly transcript: Size;
  readonly startBytes: number;
}

/**
 * Numbers steps and calls, and journals only what leaves the bundle valid. A call comes in one of two ways: `open`
 * puts its step in the chain at once, and `begin` leaves that to `place`, when it has ended. Every value passes through
 * here, so this is where a hidden run's become commitments: callers give, and get back, the real ones.
 */
export class StepWriter {
  private trace = new SizeBudget();
  private transcript = new SizeBudget();
  /** Set aside in the trace, in case the call that has no start step gets one. */
  private startBytes = 0;
  /** Set aside in the transcript, for what each open generator has yielded. */
  private readonly yielded = new Map<number, { bytes: number; values: number }>();
  private readonly hiding: Hiding | undefined;

  constructor(private readonly eventIndex: EventIndex) {
    this.hiding = eventIndex.file.hiding;
  }

  /** Counts what an earlier process wrote. An open call must be one that has no place yet, and has yielded nothing. */
  countExisting(): void {
    const count = (budget: SizeBudget, lines: Iterable<string>): void => {
      for (const line of lines)
        budget.take(Buffer.byteLength(line) + 1, new Captured(parseLine<Json>(line)).values);
    };
    [this.trace, this.transcript] = [new SizeBudget(), new SizeBudget()];
    count(this.trace, this.eventIndex.steps());
    count(this.transcript, this.eventIndex.ops());
    for (const { line } of this.eventIndex.unplaced.values()) {
      const bytes = Buffer.byteLength(canonicalJson(line)) + STEP_FRAME.bytes;
      this.setAside(bytes, new Captured(line.request.arguments));
      if (line === this.eventIndex.unstarted) continue;
      this.trace.take(-this.startBytes, 0);
      this.startBytes = 0;
    }
  }

  summarize(): WriterSummary {
    return { trace: this.trace.left, transcript: this.transcript.left, startBytes: this.startBytes };
  }

  restore({ trace, transcript, startBytes }: WriterSummary): void {
    [this.trace, this.transcript] = [new SizeBudget(...trace), new SizeBudget(...transcript)];
    this.startBytes = startBytes;
  }

  /** Each open call may still need two numbers: for its start and for its end. */
  checkNumber(step: number): void {
    const { nextStep, unplaced } = this.eventIndex;
    const last = LAST_STEP - 2 * unplaced.size;
    if (!Number.isInteger(step) || step < nextStep || step > last)
      throw invalidOption(
        `step numbers must rise: ${step} is not a whole number from ${nextStep} to ${last}`,
      );
  }

  /** All or nothing. Each attempt must then be given its answer. Only a step with no requests may have a `key`. */
  open(heading: StepHeading, requests: readonly CapturedRequest[], key?: string): Attempt[] {
    this.start();
    const draft = this.draft();
    if (draft === undefined) return this.writeStep(heading, requests, key);
    const { nextStep, calls } = this.eventIndex;
    const thought = draft.words('thought', heading.step ?? nextStep, heading.thought);
    const action = draft.words('action', heading.step ?? nextStep, heading.action);
    const hidden = requests.map(({ name, args }, i) => ({ name, args: draft.arguments(calls + i, args) }));
    return this.writeStep({ ...heading, thought, action }, hidden, key, draft);
  }

  private writeStep(
    { step: number, role, thought, action, is_final }: StepHeading,
    requests: readonly CapturedRequest[],
    key?: string,
    draft?: Draft,
  ): Attempt[] {
    const step = number ?? this.eventIndex.nextStep;
    this.checkNumber(step);
    const tool_requests = requests.map(({ name, args }) => ({ arguments: args.json, tool_name: name }));
    const record = { action, is_final, role, step, thought, tool_requests };
    const line = canonicalJson(record);
    const bytes = Buffer.byteLength(line) + 1;
    const values = requests.reduce<number>((sum, { args }) => sum + args.values + 2, STEP_FRAME.values);
    const opBytes = requests.length && bytes + requests.length * OP_FRAME.bytes;
    const opValues = values + requests.length * OP_FRAME.values;
    if (!this.trace.has(bytes, values) || !this.transcript.has(opBytes, opValues)) throw runFull();
    if (draft && !this.hasRoomToOpen(draft, requests.length)) throw openingsFull();
    const first = this.eventIndex.calls;
    if (key === undefined) this.eventIndex.write(record, line, draft);
    else this.eventIndex.write({ key, note: record }, `{"key":"${key}","note":${line}}`, draft);
    this.trace.take(bytes, values);
    this.transcript.take(opBytes, opValues);
    return requests.map(({ name, args }, i) => ({
      request: args.json,
      step,
      tool_call_idx: first + i,
      tool_name: name,
    }));
  }

  /** Whether `begin` can take these arguments, and leave room for many a size and hash. */
  hasRoomFor({ args }: CapturedRequest): boolean {
    if (args.bytes <= SHORT_TEXT) return true;
    if (this.hiding)
      return this.hasRoomToOpen({ bytes: args.bytes + SPARE.bytes, values: args.values + SPARE.values }, 1);
    const [bytes, values] = [args.bytes, args.values + SPARE.values];
    return (
      this.trace.has(3 * bytes + SPARE.bytes, values) && this.transcript.has(bytes + SPARE.bytes, values)
    );
  }

  /** Journals a request, and returns its index. All or nothing. */
  begin(role: string, { name, args: given }: CapturedRequest, notes?: RequestNotes): number {
    const { eventIndex } = this;
    this.start();
    const call = eventIndex.calls;
    const draft = this.draft();
    const args = draft?.arguments(call, given) ?? given;
    const request = { call, ...notes, request: { arguments: args.json, tool_name: name }, role };
    const line = canonicalJson(request);
    const bytes = Buffer.byteLength(line) + STEP_FRAME.bytes;
    // A start step holds the arguments as text, which escaping can double.
    const fits =
      this.trace.has(3 * bytes, args.values + TWO_STEPS_VALUES) &&
      this.transcript.has(bytes + OP_FRAME.bytes, args.values + OP_FRAME.values) &&
      eventIndex.nextStep + 2 * eventIndex.unplaced.size + 2 <= LAST_STEP;
    if (!fits) throw runFull();
    if (draft && !this.hasRoomToOpen(draft, 1)) throw openingsFull();
    eventIndex.write(request, line, draft);
    this.setAside(bytes, args);
    if (eventIndex.unplaced.size > 1) this.start();
    return call;
  }

  /** Gives its start step to the open call that has none. */
  start(): void {
    const { unstarted, nextStep: step } = this.eventIndex;
    if (unstarted === undefined) return;
    const { call, request } = unstarted;
    const start: Start = { arguments: request.arguments, call, tool: request.tool_name.toLowerCase() };
    const action = canonicalJson(start);
    const record = { action, is_final: false, role: START_ROLE, step, thought: '', tool_requests: [] };
    const line = canonicalJson(record);
    this.eventIndex.writeOrQueue(record, line);
    this.trace.take(Buffer.byteLength(line) + 1 - this.startBytes, 0);
    this.startBytes = 0;
  }

  approval(approval: Approval): void {
    this.start();
    const draft = this.draft();
    const action = canonicalJson(draft?.approval(approval) ?? approval);
    this.writeStep({ role: APPROVAL_ROLE, thought: '', action, is_final: false }, [], undefined, draft);
  }

  noteForm(call: number, form: CallForm): void {
    const { unplaced, details } = this.eventIndex;
    const args = unplaced.get(call)?.line.request.arguments ?? null;
    details.noteForm(call, this.hiding?.withMaskedSizes(form, args) ?? form);
  }

  /** Journals that a generator has yielded. Returns whether there was room for the value. */
  chunk(chunkOf: number, value?: Captured): boolean {
    // If the generator fails, its chunks are stored as text.
    const bytes = value ? 2 * value.bytes + 1 : 0;
    const kept = value && this.transcript.has(bytes, value.values) ? value : undefined;
    const line = { chunkOf, value: kept && (this.hiding?.key.encrypt(kept.text) ?? kept.json) };
    this.eventIndex.write(line, canonicalJson(line));
    if (kept === undefined) return false;
    const sum = this.yielded.get(chunkOf) ?? { bytes: 0, values: 0 };
    this.yielded.set(chunkOf, { bytes: sum.bytes + bytes, values: sum.values + kept.values });
    this.transcript.take(bytes, kept.values);
    return true;
  }

  /** What an open call has yielded, as far as it can still be read. */
  chunksOf(call: number): Json[] {
    const chunks = this.eventIndex.chunksOf(call);
    return this.hiding?.decryptChunks(chunks) ?? chunks;
  }

  /** Where a call that was begun goes, if it is answered next. */
  place(call: number): Attempt {
    const { eventIndex } = this;
    const { request } = eventIndex.unplaced.get(call)!.line;
    if (eventIndex.unstarted?.call !== call) this.start();
    const { bytes = 0, values = 0 } = this.yielded.get(call) ?? {};
    this.yielded.delete(call);
    this.transcript.take(-bytes, -values);
    this.trace.take(-this.startBytes, 0);
    this.startBytes = 0;
    const { arguments: args, tool_name } = request;
    return { request: args, step: eventIndex.nextStep, tool_call_idx: call, tool_name };
  }

  /** Returns the answer that was recorded, which is `ifFull`'s if the given one is too large. */
  answer(attempt: Attempt, answer: Answer, ifFull: (answer: Answer) => Answer = tooLarge): Answer {
    const { op, line, draft, bytes, values, fits } = this.measure(attempt, answer);
    if ('outcome' in answer && !fits) {
      const shorter = ifFull(answer);
      this.writeOrQueue(attempt, shorter);
      return shorter;
    }
    try {
      this.eventIndex.write(op, line, draft);
    } catch (error) {
      // The agent gets no output that the journal lacks. The call ends all the same, so that the run can go on.
      this.writeOrQueue(attempt, 'outcome' in answer ? unrecordable(DISK_FULL) : answer);
      throw error;
    }
    this.transcript.take(bytes, values);
    return answer;
  }

  /** As `place` and `answer`, for an agent that can say it again. All or nothing, so a full disk leaves the call open. */
  report(call: number, answer: Answer, ifFull: (answer: Answer) => Answer): void {
    if (this.eventIndex.unstarted?.call !== call) this.start();
    const { startBytes } = this;
    const attempt = this.place(call);
    const whole = this.measure(attempt, answer);
    const { op, line, draft } = whole.fits ? whole : this.measure(attempt, ifFull(answer));
    try {
      this.eventIndex.write(op, line, draft);
    } catch (error) {
      this.trace.take((this.startBytes = startBytes), 0);
      throw error;
    }
    if (whole.fits) this.transcript.take(whole.bytes, whole.values);
  }

  private draft(): Draft | undefined {
    return this.hiding && new Draft(this.hiding.earlier);
  }

  /** An op, and what it needs of the transcript. The request and the frame were set aside with the step. */
  private measure(attempt: Attempt, given: Answer) {
    const draft = this.draft();
    const answer = draft?.answer(attempt.tool_call_idx, given) ?? given;
    const op = opOf(attempt, answer);
    const line = canonicalJson(op);
    const bytes =
      Buffer.byteLength(line) - Buffer.byteLength(canonicalJson(attempt.request)) - OP_FRAME.bytes;
    const values = outputOf(answer)?.values ?? 0;
    const fits = this.transcript.has(bytes, values) && (!draft || this.hasRoomToOpen(draft, -1));
    return { op, line, draft, bytes, values, fits };
  }

  private writeOrQueue(attempt: Attempt, answer: Answer): void {
    const { op, line, draft } = this.measure(attempt, answer);
    this.eventIndex.writeOrQueue(op, line, draft);
  }

  /** `more` is the change in the number of open calls. */
  private hasRoomToOpen(size: Pick<Draft, 'bytes' | 'values'>, more: number): boolean {
    return this.hiding!.openings.hasRoom(size, this.eventIndex.openCalls + more);
  }

  /** Room for a call's start step, its own step and its op. */
  private setAside(bytes: number, args: Captured): void {
    this.startBytes = 2 * bytes;
    this.trace.take(3 * bytes, args.values + TWO_STEPS_VALUES);
    this.transcript.take(bytes + OP_FRAME.bytes, args.values + OP_FRAME.values);
  }
}

const tooLarge = (): Answer => unrecordable(`the run is full: ${EVENT_LIMITS}`);

/** Spelled out, in sorted order, because spreading and sorting would add a tenth to the cost of a run. */
function opOf({ request, step, tool_call_idx, tool_name: spelled }: Attempt, answer: Answer): Op {
  const tool_name = spelled.toLowerCase();
  if ('outcome' in answer)
    return { fault: answer.fault, outcome: answer.outcome, request, step, tool_call_idx, tool_name };
  const { disposition, reason, rule_id } = answer;
  return { disposition, reason, request, rule_id, step, tool_call_idx, tool_name };
}
