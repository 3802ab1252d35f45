// The calls of an external run that have been requested and have not ended.
import { canonicalJson, isCall, isJsonObject, tagOf, type Json } from '#bundle';
import { blocked, failure, type Answer } from '../calls/answer.js';
import { Call, refusalBy } from '../calls/call.js';
import { NO_RESULT, sizeAndHashOf } from '../calls/tool-answer.js';
import { RecorderError } from '../errors.js';
import { LOST } from '../hiding/hiding.js';
import type { EventIndex } from '../journal/event-index.js';
import { DENIED, NO_DECISION, type Ruling } from '../policy/gate.js';
import type { Recording } from '../recording.js';
import { Captured } from '../values/captured.js';
import { decodeText } from '../values/encode.js';
import { ExternalRunError } from './errors.js';
import type { MemoryShare } from './open-call-memory.js';
import type { Decision } from './options.js';
import type { Summary } from './summary.js';

const INFERRED = 'inferred: the agent was told to ask its user, and then reported a result';

interface OpenRequest {
  readonly call: Call;
  /** The real ones, also in a hidden run. */
  readonly args: Json;
  /** Absent if the policy, or an approval before this process, allowed it. */
  readonly ruling?: Ruling;
  /** The agent may have been told to go ahead. From then on it is never recorded as refused. */
  isLetThrough: boolean;
  decision?: Decision | Promise<Decision>;
}

export class OpenRequests {
  private readonly byIndex = new Map<number, OpenRequest>();
  private readonly eventIndex: EventIndex;
  private hasLeft = false;

  constructor(
    private readonly recording: Recording,
    private readonly memory: MemoryShare | undefined,
  ) {
    this.eventIndex = recording.parts.journal.eventIndex;
  }

  /** For a call whose request has just been journalled. One that `hasRun` needs no decision. */
  add(index: number, name: string, args: Json, ruling: Ruling | undefined, hasRun = false): void {
    const given = this.recording.parts.approve;
    const approve = given && ruling?.verdict === 'ask' && isCut(args) ? refuseToAsk : given;
    const call = new Call(this.recording, index, { name, read: () => args, approve, judged: { ruling } });
    const isDelegated = ruling?.verdict === 'ask' && this.eventIndex.unplaced.get(index)!.line.delegated;
    const open = { call, args, ruling, isLetThrough: hasRun || isDelegated === true };
    call.onAbandon(() =>
      this.end(
        open,
        ruling && !open.isLetThrough ? refusalBy(ruling, NO_DECISION.sealed) : failure('drop', NO_RESULT),
      ),
    );
    this.byIndex.set(index, open);
  }

  /** Takes the calls that an earlier process left open. Its end may have come between a request or a denial and its refusal. */
  takeOver(rulings: Summary['rulings']): void {
    const { unplaced } = this.eventIndex;
    const { hiding } = this.recording.parts.journal;
    if (unplaced.size > 1) this.recording.writer.start();
    for (const [index, { line, approved }] of unplaced) {
      const ruling = approved ? undefined : rulings[index];
      const args = hiding ? hiding.open(line.request.arguments) : line.request.arguments;
      // A condition on lost arguments blocks, though the real ones may have passed it, and the tool may have run.
      const isInDoubt = args === LOST && ruling?.verdict === 'block';
      this.add(index, decodeText(line.request.tool_name), args, ruling, ruling === undefined || isInDoubt);
      this.memory?.take(index, new Captured(args));
      const open = this.byIndex.get(index)!;
      if (approved === false) this.end(open, ruling ? refusalBy(ruling, DENIED) : blocked(DENIED));
      else if (ruling && ruling.verdict !== 'ask' && !isInDoubt) this.end(open, refusalBy(ruling));
    }
  }

  /** In canonical JSON; undefined if they were lost. */
  argumentsOf(index: number): string | undefined {
    const args = this.byIndex.get(index)?.args;
    return args === undefined || args === LOST ? undefined : canonicalJson(args);
  }

  /** A repeat shares the first request's wait, or is told what became of the call. */
  decide(index: number): Decision | Promise<Decision> {
    const open = this.byIndex.get(index);
    if (open === undefined) return this.decisionOnEnded(index);
    const { call, ruling } = open;
    if (open.decision) return open.decision;
    if (open.isLetThrough)
      return ruling
        ? { call: index, verdict: ruling.verdict, reason: ruling.reason, ruleId: ruling.ruleId }
        : this.allowAgain(index);
    return (open.decision = call.admit((refusal): Decision => {
      if (this.hasLeft && !call.answer)
        throw new RecorderError(
          'run_sealed',
          `the run was closed while call ${index} waited; open it, and ask again`,
        );
      if (refusal) return decisionIn(index, this.end(open, refusal));
      open.isLetThrough = true;
      return { call: index, verdict: 'allow' };
    }));
  }

  /** The call must be open, and stays so if the journal cannot take the answer. */
  answer(index: number, answer: Answer, key?: string): void {
    const open = this.byIndex.get(index)!;
    if (!open.isLetThrough)
      throw new ExternalRunError(
        'not_allowed',
        `call ${index} has no verdict yet, so its tool must not have run`,
      );
    const { writer, parts } = this.recording;
    if (open.ruling?.verdict === 'ask' && this.eventIndex.unplaced.get(index)!.approved === undefined)
      writer.approval({ approved: true, by: parts.journal.heading.agent, call: index, note: INFERRED });
    if (key !== undefined) this.eventIndex.noteKey(index, key);
    writer.report(index, answer, sizeAndHashOf);
    this.forget(index);
    open.call.leave();
    parts.marker?.advance();
  }

  drop(index: number): void {
    this.byIndex.get(index)?.call.abandon();
    this.forget(index);
  }

  /** Records nothing more, and returns what a summary needs to take the calls over. */
  leave(): Summary['rulings'] {
    this.hasLeft = true;
    const rulings: Record<number, Ruling> = {};
    for (const [index, { call, ruling }] of this.byIndex) {
      call.leave();
      if (ruling) rulings[index] = ruling;
    }
    return rulings;
  }

  /** An earlier process may have said so already, so a missing mark is no ground to record a refusal. */
  private async allowAgain(call: number): Promise<Decision> {
    const { writer, marker, marks } = this.recording.parts;
    if (marks !== 'require') return { call, verdict: 'allow' };
    writer.start();
    if (await marker!.require(this.eventIndex.events)) return { call, verdict: 'allow' };
    throw new RecorderError(
      'marks_unchecked',
      `the log did not acknowledge the mark that call ${call} requires`,
    );
  }

  private decisionOnEnded(call: number): Decision {
    const op = this.eventIndex.opOf(call)!;
    return isCall(op) ? { call, verdict: 'allow', answered: true } : decisionIn(call, op);
  }

  private end({ call }: OpenRequest, answer: Answer): Answer {
    this.forget(call.index);
    return call.end(() => answer, sizeAndHashOf);
  }

  private forget(index: number): void {
    this.byIndex.delete(index);
    this.memory?.release(index);
  }
}

/** Parsed JSON is stored exactly, unless it is too deep or too large. */
function isCut(stored: Json): boolean {
  if (Array.isArray(stored)) return stored.some(isCut);
  if (!isJsonObject(stored)) return false;
  const tag = tagOf(stored)?.[0];
  return tag === 'skipped' || tag === 'omitted' || Object.values(stored).some(isCut);
}

/** An approval is for exactly the arguments that the tool gets, and the approver would see only a part of these. */
function refuseToAsk(): never {
  throw new Error('the arguments are too deep or too large to be stored whole');
}

/** An outcome here says that the journal could not take the refusal. */
function decisionIn(call: number, refusal: Answer): Decision {
  if ('outcome' in refusal) return { call, verdict: 'block', reason: 'the call could not be recorded' };
  const { disposition, reason, rule_id: ruleId } = refusal;
  return { call, verdict: disposition === 'phantom' ? 'phantom' : 'block', reason, ruleId };
}
