import { canonicalJson, type CallForm, type Fault, type Json } from '#bundle';
import { hasCode } from '#service/reason';
import { applyFault, drawFault } from '../faults/faults.js';
import type { Attempt } from '../journal/event-index.js';
import type { Approver } from '../options.js';
import { DENIED, NO_DECISION, type Judgement, type Ruling } from '../policy/gate.js';
import type { Recording } from '../recording.js';
import { decodeValue } from '../values/decode.js';
import { answerTo, blocked, failure, outputOf, type Answer } from './answer.js';
import type { OpenCall } from './open-calls.js';
import { sizeAndHashOf, type Described } from './tool-answer.js';

export const STILL_RUNNING = 'the tool was still running when the run was sealed';
/** How long a call that requires its mark waits for an earlier `run.call` to end. */
const HELD_BACK_MS = 3000;

export interface CallRequest {
  /** As the agent spelled it. */
  readonly name: string;
  /** The stored form of the arguments as they are now, before redaction. */
  readonly read: () => Json;
  readonly approve: Approver | undefined;
  /** For a call that has been through the gate already. */
  readonly judged?: Judgement;
}

/** Takes a journalled request through the policy, its approval and its mark, and later records its answer. */
export class Call implements OpenCall {
  /** Runs the tool's code, so that the calls which it makes count as nested. */
  readonly within: <T>(code: () => T) => T;
  /** What was recorded, once the call has ended. */
  answer?: Answer;
  unreadSince?: number;
  private readonly ruling: Ruling | undefined;
  private waiting?: AbortController;
  private endEarly?: () => void;

  /** With an `attempt`, its step is in the chain already. */
  constructor(
    private readonly recording: Recording,
    readonly index: number,
    private readonly request: CallRequest,
    private readonly attempt?: Attempt,
  ) {
    const { judged, name, read } = request;
    this.ruling = judged ? judged.ruling : recording.parts.gate.decide(name.toLowerCase(), read);
    this.within = recording.openCalls.enter(index);
    recording.openCalls.add(index, this);
  }

  get holdsChain(): boolean {
    return this.attempt !== undefined;
  }

  /** Calls `proceed`, with the refusal if the tool may not run: at once, unless there is something to wait for. */
  admit<T>(proceed: (refusal?: Answer) => T): T | Promise<T> {
    const { ruling, request } = this;
    if (ruling && ruling.verdict !== 'ask') return proceed(refusalBy(ruling));
    if (ruling && !request.approve) return proceed(refusalBy(ruling, NO_DECISION.noApprover));
    if (!ruling && !this.recording.waitsForMarks) return proceed();

    const args = request.read();
    const asked = canonicalJson(args);
    const { signal } = (this.waiting = new AbortController());
    return new Promise<Answer | undefined>((resolve, reject) => {
      signal.onabort = () => resolve(undefined);
      this.wait(args, signal).then(resolve, reject);
    })
      .catch(() => blocked('the journal could not take its start or its approval'))
      .then((refusal) => {
        this.waiting = undefined;
        // Checked in the same turn in which the tool starts, so that it gets what was judged and recorded.
        if (this.answer ?? refusal) return proceed(this.answer ?? refusal);
        if (canonicalJson(request.read()) === asked) return proceed();
        return proceed(
          blocked(`the arguments were changed while the call waited for its ${ruling ? 'approval' : 'mark'}`),
        );
      });
  }

  /** Records the answer, unless the call has one. `answerTo` is given the fault that the schedule has for it. */
  end(answerTo: (fault: Fault | undefined) => Answer, ifFull?: (answer: Answer) => Answer): Answer {
    if (this.answer) return this.answer;
    const { writer, openCalls, parts } = this.recording;
    try {
      const answer = answerTo(this.faultAt(this.attempt ?? writer.place(this.index)));
      // A getter or the redaction hook may have recorded a step meanwhile.
      return (this.answer = writer.answer(this.attempt ?? writer.place(this.index), answer, ifFull));
    } finally {
      this.answer ??= failure('tool_error', 'the journal could not take the answer');
      openCalls.delete(this.index);
      parts.marker?.advance();
    }
  }

  /** As `end`, for what went through run.tool. `faults` is false where the agent has had a part of the answer. */
  endAs({ response, form }: Described, given: CallForm, faults: boolean): Answer {
    return this.end((drawn) => {
      const fault = faults ? drawn : undefined;
      const answer = answerTo(applyFault(fault, response), fault);
      this.noteForm({ order: outputOf(answer)?.order, ...given, ...form });
      return answer;
    }, sizeAndHashOf);
  }

  noteForm(form: CallForm): void {
    this.recording.writer.noteForm(this.index, form);
  }

  /**
   * Says how to end the call if the run ends while its tool runs. A method, since V8 puts a function that is assigned to
   * a property in the old heap, with all that it refers to: 100,000 calls took 26 MB more that way.
   */
  onAbandon(end: () => void): void {
    this.endEarly = end;
  }

  abandon(): void {
    const { waiting, ruling } = this;
    if (!waiting) return this.endEarly!();
    try {
      this.end(() =>
        ruling
          ? refusalBy(ruling, NO_DECISION.sealed)
          : blocked('the run was sealed while the call waited for its mark'),
      );
    } finally {
      waiting.abort();
    }
  }

  /** Stops waiting and records nothing, for another process to go on. `admit` then proceeds with no refusal. */
  leave(): void {
    this.recording.openCalls.delete(this.index);
    this.waiting?.abort();
  }

  private async wait(args: Json, signal: AbortSignal): Promise<Answer | undefined> {
    const { writer, parts, waitsForMarks } = this.recording;
    if (!this.holdsChain) writer.start();
    parts.marker?.advance();
    const refusal = this.ruling && (await this.ask(this.ruling, args, signal));
    return refusal ?? (waitsForMarks && !signal.aborted ? this.awaitMark() : undefined);
  }

  private async ask(ruling: Ruling, args: Json, signal: AbortSignal): Promise<Answer | undefined> {
    const { writer, parts } = this.recording;
    const { name: tool, approve } = this.request;
    const asked = {
      tool,
      arguments: decodeValue(args),
      ruleId: ruling.ruleId!,
      reason: ruling.reason,
      signal,
    };
    let approved: unknown, by: unknown, note: unknown;
    try {
      ({ approved, by, note } = await this.within(() => approve!(asked)));
    } catch {
      return refusalBy(ruling, NO_DECISION.failed);
    }
    if (signal.aborted) return undefined;
    if (
      typeof approved !== 'boolean' ||
      typeof by !== 'string' ||
      by.trim() === '' ||
      typeof (note ?? '') !== 'string'
    )
      return refusalBy(ruling, NO_DECISION.invalid);
    const { capturer } = parts;
    writer.approval({
      approved,
      by: capturer.name(by),
      call: this.index,
      note: typeof note === 'string' ? capturer.name(note) : undefined,
    });
    return approved ? undefined : refusalBy(ruling, DENIED);
  }

  private async awaitMark(): Promise<Answer | undefined> {
    const { openCalls, parts } = this.recording;
    const { eventIndex } = parts.journal;
    if (parts.marks === 'wait') {
      await parts.marker!.wait(eventIndex.wholeEvents);
      return undefined;
    }
    // run.call promises a mark only over the finished steps before it.
    const events = this.holdsChain ? eventIndex.wholeEvents : eventIndex.events;
    const isReached = (): boolean => eventIndex.wholeEvents >= events;
    const isNested = openCalls.parent((call) => call.holdsChain) !== undefined;
    if (!isReached() && (isNested || !(await openCalls.until(isReached, HELD_BACK_MS))))
      return blocked(
        'an open run.call, run.wrap or run.step holds back the mark that this call requires; use run.tool for it',
      );
    if (await parts.marker!.require(events)) return undefined;
    const cause = hasCode(parts.marker!.lastError, 'name_taken')
      ? ', since it has another run of this name'
      : '';
    return blocked(`the log did not acknowledge the mark that this call requires${cause}`);
  }

  private faultAt({ step, tool_call_idx: index, tool_name }: Attempt): Fault | undefined {
    const { runId, meta } = this.recording.parts.journal.heading;
    const { seed, chaos_profile: plan } = meta.witnessed;
    return plan?.enabled
      ? drawFault(plan, { seed, runId, step, index, tool: tool_name.toLowerCase() })
      : undefined;
  }
}

export function refusalBy({ verdict, ruleId, reason }: Ruling, outcome?: string): Answer {
  return {
    disposition: verdict === 'phantom' ? 'phantom' : 'blocked',
    reason: outcome === undefined ? reason : `${reason} (${outcome})`,
    rule_id: ruleId,
  };
}
