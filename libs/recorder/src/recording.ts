import { AsyncLocalStorage } from 'node:async_hooks';
import { canonicalJson } from '#bundle';
import type { Marker } from './anchoring/marker.js';
import { answerIn, deliver, failure, resultOf, type Answer, type Attempt, type Settled } from './answer.js';
import { Captured, type Capturer } from './capture.js';
import { checkStep } from './check-options.js';
import { RecorderError } from './errors.js';
import { drawFault } from './faults/faults.js';
import type { Journal } from './journal/journal.js';
import type { RunOptions, StepOptions, ToolCall } from './options.js';
import type { PolicyGate } from './policy/gate.js';
import type { Replay } from './replay.js';
import { StepWriter, type CapturedRequest } from './step-writer.js';
import { encodeText, encodeValue } from './values/encode.js';

export interface RecordingParts {
  readonly journal: Journal;
  readonly capturer: Capturer;
  readonly gate: PolicyGate;
  readonly marks: NonNullable<RunOptions['marks']>;
  readonly marker?: Marker;
  readonly replay?: Replay;
}

/** A call that is journalled, but not yet answered. */
interface OpenCall {
  readonly attempt: Attempt;
  readonly resolve: (output: unknown) => void;
  readonly reject: (error: unknown) => void;
  dispatched: boolean;
}

/** Takes each call from its request, through the gate and the tool, to its record. */
export class Recording {
  private readonly writer: StepWriter;
  private readonly openCalls = new Set<OpenCall>();
  /** The call whose tool the present code runs for. */
  private readonly caller = new AsyncLocalStorage<OpenCall>();
  private closing = false;
  private onIdle?: () => void;

  constructor(private readonly parts: RecordingParts) {
    this.writer = new StepWriter(parts.journal.eventIndex);
  }

  get isInsideTool(): boolean {
    const openCall = this.caller.getStore();
    return openCall !== undefined && this.openCalls.has(openCall);
  }

  /** Synchronous up to each dispatch, which is what makes the order of events the order of the calls. */
  step(options: StepOptions): Promise<unknown>[] {
    const { capturer, gate, replay, marker, journal } = this.parts;
    if (this.closing && !this.isInsideTool) {
      throw new RecorderError(
        'run_sealed',
        'the run is sealed, so this call was neither made nor recorded; start another run',
      );
    }
    const { thought, action, role, final, number, calls } = checkStep(options);
    const parent = this.caller.getStore()?.attempt.tool_call_idx;
    const requests = calls.map((call) => this.capture(call));
    const before = journal.eventIndex.wholeEvents;
    const attempts = this.writer.open(
      {
        thought: capturer.text(thought, { part: 'thought' }),
        action: capturer.text(action, { part: 'action' }),
        role: encodeText(role) + (parent === undefined ? '' : ` within call ${parent}`),
        is_final: final,
        step: number ?? this.writer.nextStep,
      },
      requests,
    );
    // A tool may call others at once, and the policy's history must be in the order of the indexes.
    const verdicts = calls.map(({ name, arguments: args }): Answer | undefined => {
      if (replay) return replay.answer();
      const ruling = gate.decide(name.toLowerCase(), () => encodeValue(args));
      const disposition = ruling?.verdict === 'phantom' ? 'phantom' : 'blocked';
      return ruling && { disposition, reason: ruling.reason, rule_id: ruling.ruleId };
    });
    const results = attempts.map(
      (attempt, i) =>
        new Promise((resolve, reject) => {
          const openCall = { attempt, resolve, reject, dispatched: false };
          this.openCalls.add(openCall);
          if (verdicts[i]) this.finish(openCall, verdicts[i]);
          else void this.execute(openCall, calls[i]!, before);
        }),
    );
    if (replay) this.copyNestedSteps(replay);
    marker?.advance();
    return results;
  }

  /** Takes no further step from the agent, and sees that each call has its op. */
  async close(graceMs: number): Promise<void> {
    this.closing = true;
    if (this.openCalls.size > 0) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.onIdle = resolve;
        if (graceMs < 2 ** 31) timer = setTimeout(resolve, graceMs);
      });
      clearTimeout(timer);
    }
    for (const openCall of this.openCalls) {
      this.finish(
        openCall,
        openCall.dispatched
          ? failure('timeout', 'the tool was still running when the run was sealed')
          : blocked('the run was sealed while the call waited for its mark'),
      );
    }
    this.caller.disable();
  }

  private capture({ name, arguments: args }: ToolCall): CapturedRequest {
    return {
      name: encodeText(name),
      args: new Captured(this.parts.capturer.encode(args, { part: 'arguments', tool: name })),
    };
  }

  private async execute(openCall: OpenCall, call: ToolCall, eventsBefore: number): Promise<void> {
    const { marks, marker, capturer, journal } = this.parts;
    if (marker && marks !== 'background') {
      const asked = snapshot(call.arguments);
      const marked = await marker.reach(eventsBefore, marks === 'require');
      if (!this.openCalls.has(openCall)) return;
      if (!marked && marks === 'require')
        return this.finish(openCall, blocked('the log did not acknowledge the mark that this call requires'));
      if (snapshot(call.arguments) !== asked)
        return this.finish(
          openCall,
          blocked('the arguments were changed while the call waited for its mark'),
        );
    }
    let settled: Settled;
    try {
      openCall.dispatched = true;
      settled = {
        status: 'fulfilled',
        value: await this.caller.run(openCall, () => call.dispatch(call.arguments)),
      };
    } catch (reason) {
      settled = { status: 'rejected', reason };
    }
    if (!this.openCalls.has(openCall)) return;
    const { runId, meta } = journal.heading;
    const { seed, chaos_profile: plan } = meta.witnessed;
    const { step, tool_call_idx: index, tool_name: tool } = openCall.attempt;
    const fault = plan ? drawFault(plan, { seed, runId, step, index, tool }) : undefined;
    const { answer, original } = resultOf(call, settled, fault, capturer);
    this.finish(openCall, answer, original);
  }

  private finish(openCall: OpenCall, answer: Answer, original?: Settled): void {
    this.openCalls.delete(openCall);
    try {
      openCall.resolve(deliver({ answer: this.writer.answer(openCall.attempt, answer), original }));
    } catch (error) {
      openCall.reject(error);
    }
    this.parts.marker?.advance();
    if (this.openCalls.size === 0) this.onIdle?.();
  }

  private copyNestedSteps(replay: Replay): void {
    for (const { step, ops } of replay.nestedSteps()) {
      const requests = step.tool_requests.map((request) => ({
        name: request.tool_name,
        args: new Captured(request.arguments),
      }));
      this.writer
        .open({ ...step, step: Math.max(step.step, this.writer.nextStep) }, requests)
        .forEach((attempt, i) => this.writer.answer(attempt, answerIn(ops[i]!)));
    }
  }
}

const blocked = (reason: string): Answer => ({ disposition: 'blocked', reason });

/** Taken before redaction, since a hook need not give the same twice. Undefined if only the hook can read them. */
function snapshot(args: unknown): string | undefined {
  try {
    return canonicalJson(encodeValue(args));
  } catch {
    return undefined;
  }
}
