import {
  APPROVAL_ROLE,
  canonicalJson,
  MAX_FILE_BYTES,
  MAX_JSON_VALUES,
  START_ROLE,
  type Approval,
  type Json,
  type Op,
  type Start,
  type Step,
} from '#bundle';
import { outputOf, unrecordable, type Answer } from '../calls/answer.js';
import { Captured } from '../values/captured.js';
import { invalidOption, RecorderError } from '../errors.js';
import type { Attempt, EventIndex } from './event-index.js';
import { parseLine, type RequestNotes } from './lines.js';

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
const LIMITS = `a bundle's trace and transcript each hold ${MAX_FILE_BYTES / 2 ** 20} MiB and ${MAX_JSON_VALUES} JSON values`;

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

type Size = readonly [bytes: number, values: number];

/**
 * Numbers steps and calls, and journals only what leaves the bundle valid. A call comes in one of two ways: `open`
 * puts its step in the chain at once, and `begin` leaves that to `place`, when it has ended.
 */
export class StepWriter {
  private trace = new SizeBudget();
  private transcript = new SizeBudget();
  /** Set aside in the trace, in case the call that has no start step gets one. */
  private startBytes = 0;
  /** Set aside in the transcript, for what each open generator has yielded. */
  private readonly yielded = new Map<number, { bytes: number; values: number }>();

  constructor(private readonly eventIndex: EventIndex) {}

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
  open(
    { step: number, role, thought, action, is_final }: StepHeading,
    requests: readonly CapturedRequest[],
    key?: string,
  ): Attempt[] {
    this.start();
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
    const first = this.eventIndex.calls;
    if (key === undefined) this.eventIndex.write(record, line);
    else this.eventIndex.write({ key, note: record }, `{"key":"${key}","note":${line}}`);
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
    const [bytes, values] = [args.bytes, args.values + SPARE.values];
    return (
      this.trace.has(3 * bytes + SPARE.bytes, values) && this.transcript.has(bytes + SPARE.bytes, values)
    );
  }

  /** Journals a request, and returns its index. All or nothing. */
  begin(role: string, { name, args }: CapturedRequest, notes?: RequestNotes): number {
    const { eventIndex } = this;
    this.start();
    const call = eventIndex.calls;
    const request = { call, ...notes, request: { arguments: args.json, tool_name: name }, role };
    const line = canonicalJson(request);
    const bytes = Buffer.byteLength(line) + STEP_FRAME.bytes;
    // A start step holds the arguments as text, which escaping can double.
    const fits =
      this.trace.has(3 * bytes, args.values + TWO_STEPS_VALUES) &&
      this.transcript.has(bytes + OP_FRAME.bytes, args.values + OP_FRAME.values) &&
      eventIndex.nextStep + 2 * eventIndex.unplaced.size + 2 <= LAST_STEP;
    if (!fits) throw runFull();
    eventIndex.write(request, line);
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
    this.open({ role: APPROVAL_ROLE, thought: '', action: canonicalJson(approval), is_final: false }, []);
  }

  /** Journals that a generator has yielded. Returns whether there was room for the value. */
  chunk(chunkOf: number, value?: Captured): boolean {
    // If the generator fails, its chunks are stored as text.
    const bytes = value ? 2 * value.bytes + 1 : 0;
    const kept = value && this.transcript.has(bytes, value.values) ? value : undefined;
    const line = { chunkOf, value: kept?.json };
    this.eventIndex.write(line, canonicalJson(line));
    if (kept === undefined) return false;
    const sum = this.yielded.get(chunkOf) ?? { bytes: 0, values: 0 };
    this.yielded.set(chunkOf, { bytes: sum.bytes + bytes, values: sum.values + kept.values });
    this.transcript.take(bytes, kept.values);
    return true;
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
    const { op, line, bytes, values } = measure(attempt, answer);
    if ('outcome' in answer && !this.transcript.has(bytes, values)) {
      const shorter = ifFull(answer);
      this.eventIndex.writeOrQueue(opOf(attempt, shorter));
      return shorter;
    }
    try {
      this.eventIndex.write(op, line);
    } catch (error) {
      // The agent gets no output that the journal lacks. The call ends all the same, so that the run can go on.
      this.eventIndex.writeOrQueue('outcome' in answer ? opOf(attempt, unrecordable(DISK_FULL)) : op);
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
    const whole = measure(attempt, answer);
    const fits = this.transcript.has(whole.bytes, whole.values);
    const { op, line } = fits ? whole : measure(attempt, ifFull(answer));
    try {
      this.eventIndex.write(op, line);
    } catch (error) {
      this.trace.take((this.startBytes = startBytes), 0);
      throw error;
    }
    if (fits) this.transcript.take(whole.bytes, whole.values);
  }

  /** Room for a call's start step, its own step and its op. */
  private setAside(bytes: number, args: Captured): void {
    this.startBytes = 2 * bytes;
    this.trace.take(3 * bytes, args.values + TWO_STEPS_VALUES);
    this.transcript.take(bytes + OP_FRAME.bytes, args.values + OP_FRAME.values);
  }
}

const tooLarge = (): Answer => unrecordable(`the run is full: ${LIMITS}`);

function runFull(): RecorderError {
  return new RecorderError(
    'run_full',
    `this step does not fit, since ${LIMITS}; seal the run and start another`,
  );
}

/** An op, and what it needs of the transcript. The request and the frame were set aside with the step. */
function measure(attempt: Attempt, answer: Answer): { op: Op; line: string; bytes: number; values: number } {
  const op = opOf(attempt, answer);
  const line = canonicalJson(op);
  const bytes = Buffer.byteLength(line) - Buffer.byteLength(canonicalJson(attempt.request)) - OP_FRAME.bytes;
  return { op, line, bytes, values: outputOf(answer)?.values ?? 0 };
}

/** Spelled out, in sorted order, because spreading and sorting would add a tenth to the cost of a run. */
function opOf({ request, step, tool_call_idx, tool_name: spelled }: Attempt, answer: Answer): Op {
  const tool_name = spelled.toLowerCase();
  if ('outcome' in answer)
    return { fault: answer.fault, outcome: answer.outcome, request, step, tool_call_idx, tool_name };
  const { disposition, reason, rule_id } = answer;
  return { disposition, reason, request, rule_id, step, tool_call_idx, tool_name };
}

/** What is left, in one file of a bundle, of the size that a verifier reads. */
class SizeBudget {
  constructor(
    private bytes = MAX_FILE_BYTES - 2 ** 20,
    private values = MAX_JSON_VALUES - 1000,
  ) {}

  get left(): Size {
    return [this.bytes, this.values];
  }

  has(bytes: number, values: number): boolean {
    return bytes <= this.bytes && values <= this.values;
  }

  take(bytes: number, values: number): void {
    this.bytes -= bytes;
    this.values -= values;
  }
}
