import { canonicalJson, MAX_FILE_BYTES, MAX_JSON_VALUES, type Op, type Step } from '#bundle';
import { outputOf, unrecordable, type Answer, type Attempt } from './answer.js';
import type { Captured } from './capture.js';
import { invalidOption, RecorderError } from './errors.js';
import type { EventIndex } from './journal/event-index.js';

const LAST_STEP = 2 ** 32 - 1;
const DISK_FULL = 'the disk was full';
/** Set aside with each request, so that its op fits in the transcript at least as a failure. */
const OP_FRAME = { bytes: 384, values: 16 } as const;
const LIMITS = `a bundle's trace and transcript each hold ${MAX_FILE_BYTES / 2 ** 20} MiB and ${MAX_JSON_VALUES} JSON values`;

export interface CapturedRequest {
  readonly name: string;
  readonly args: Captured;
}

/** Numbers steps and calls, and journals only what leaves the bundle valid. */
export class StepWriter {
  nextStep = 0;
  private readonly trace = new SizeBudget();
  private readonly transcript = new SizeBudget();

  constructor(private readonly eventIndex: EventIndex) {}

  /** All or nothing. Each attempt must then be given its answer. */
  open(
    { step, role, thought, action, is_final }: Omit<Step, 'tool_requests'>,
    requests: readonly CapturedRequest[],
  ): Attempt[] {
    if (!Number.isInteger(step) || step < this.nextStep || step > LAST_STEP) {
      throw invalidOption(
        `step numbers must rise: ${step} is not a whole number from ${this.nextStep} to ${LAST_STEP}`,
      );
    }
    const tool_requests = requests.map(({ name, args }) => ({ arguments: args.json, tool_name: name }));
    const record = { action, is_final, role, step, thought, tool_requests };
    const line = canonicalJson(record);
    const bytes = Buffer.byteLength(line) + 1;
    const values = requests.reduce((sum, { args }) => sum + args.values + 2, 7);
    const opBytes = requests.length && bytes + requests.length * OP_FRAME.bytes;
    const opValues = values + requests.length * OP_FRAME.values;
    if (!this.trace.has(bytes, values) || !this.transcript.has(opBytes, opValues)) {
      throw new RecorderError(
        'run_full',
        `this step does not fit, since ${LIMITS}; seal the run and start another`,
      );
    }
    const first = this.eventIndex.calls;
    this.eventIndex.write(record, line);
    this.trace.take(bytes, values);
    this.transcript.take(opBytes, opValues);
    this.nextStep = step + 1;
    return requests.map(({ name, args }, i) => ({
      request: args.json,
      step,
      tool_call_idx: first + i,
      tool_name: name.toLowerCase(),
    }));
  }

  /** Returns the answer that was recorded, which is a failure if the given one is too large. */
  answer(attempt: Attempt, answer: Answer): Answer {
    const op = opOf(attempt, answer);
    const line = canonicalJson(op);
    // The request and the frame were set aside with the step.
    const bytes =
      Buffer.byteLength(line) - Buffer.byteLength(canonicalJson(attempt.request)) - OP_FRAME.bytes;
    const values = outputOf(answer)?.values ?? 0;
    if ('outcome' in answer && !this.transcript.has(bytes, values)) {
      const refusal = unrecordable(`the run is full: ${LIMITS}`);
      this.eventIndex.writeOrQueue(opOf(attempt, refusal));
      return refusal;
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
}

/** Spelled out, in sorted order, because spreading and sorting would add a tenth to the cost of a run. */
function opOf({ request, step, tool_call_idx, tool_name }: Attempt, answer: Answer): Op {
  if ('outcome' in answer)
    return { fault: answer.fault, outcome: answer.outcome, request, step, tool_call_idx, tool_name };
  const { disposition, reason, rule_id } = answer;
  return { disposition, reason, request, rule_id, step, tool_call_idx, tool_name };
}

/** What is left, in one file of a bundle, of the size that a verifier reads. */
class SizeBudget {
  private bytes = MAX_FILE_BYTES - 2 ** 20;
  private values = MAX_JSON_VALUES - 1000;

  has(bytes: number, values: number): boolean {
    return bytes <= this.bytes && values <= this.values;
  }

  take(bytes: number, values: number): void {
    this.bytes -= bytes;
    this.values -= values;
  }
}
