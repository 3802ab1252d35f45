// A run whose agent is in another process. It says what it is about to do, and later what came of it.
import { canonicalJson, isCall, OBSERVED_SOURCE, type Json, type Op } from '#bundle';
import { answerIn, answerTo, failure, type Answer } from '../calls/answer.js';
import { Call, refusalBy } from '../calls/call.js';
import { escapeRole } from '../calls/step.js';
import { describeFailure, describeOutput, NO_RESULT, sizeAndHashOf } from '../calls/tool-answer.js';
import { checkStep } from '../check-options.js';
import { invalidOption, RecorderError, ToolError } from '../errors.js';
import type { EventIndex } from '../journal/event-index.js';
import { journalKey, type KeyUse } from '../journal/key-index.js';
import type { NoteOptions } from '../options.js';
import { DENIED, NO_DECISION, type Ruling } from '../policy/gate.js';
import { Recording } from '../recording.js';
import { seal } from '../seal.js';
import { Captured } from '../values/captured.js';
import { decodeText } from '../values/encode.js';
import { ExternalRunError } from './errors.js';
import { anchoringAfter } from './finish-seal.js';
import { GATED_ROLE, openExternal, startExternal, type OpenedRun } from './open-run.js';
import type {
  Decision,
  ExternalRequest,
  ExternalSeal,
  ExternalSettings,
  ExternalStart,
  Keyed,
  ObservedCall,
  Outcome,
} from './options.js';
import { writeSummary } from './summary.js';

const MAX_OPEN_CALLS = 10_000;
const OBSERVED_ROLE = 'observed';
const INFERRED = 'inferred: the agent was told to ask its user, and then reported a result';

interface OpenRequest {
  readonly call: Call;
  /** Absent if the policy, or an approval before this process, allowed it. */
  readonly ruling?: Ruling;
  /** The agent may have been told to go ahead. From then on it is never recorded as refused. */
  isLetThrough: boolean;
  decision?: Decision | Promise<Decision>;
}

/** Whatever one of its methods has returned from is in the journal. */
export class ExternalRun {
  private readonly recording: Recording;
  private readonly eventIndex: EventIndex;
  private readonly open = new Map<number, OpenRequest>();
  private closing?: Promise<void>;
  private sealing?: Promise<ExternalSeal>;

  private constructor(
    private readonly opened: OpenedRun,
    private readonly settings: ExternalSettings,
  ) {
    this.recording = new Recording(opened.parts);
    this.eventIndex = opened.parts.journal.eventIndex;
  }

  static async start(options: ExternalStart): Promise<ExternalRun> {
    return new ExternalRun(await startExternal(options), options);
  }

  /** After `close`, or a crash. Calls that were open stay open. */
  static async open(folder: string, settings: ExternalSettings): Promise<ExternalRun> {
    const run = new ExternalRun(await openExternal(folder, settings), settings);
    try {
      for (const index of run.eventIndex.unplaced.keys()) run.takeOver(index);
      return run;
    } catch (error) {
      await run.close();
      throw error;
    }
  }

  get folder(): string {
    return this.opened.parts.journal.folder;
  }

  get calls(): number {
    return this.eventIndex.calls;
  }

  /** Oldest first. */
  get openCalls(): number[] {
    return [...this.open.keys()];
  }

  get logError(): Error | undefined {
    return this.opened.parts.marker?.lastError;
  }

  /** If not, the root names another policy than the present one, and the run takes no new request. */
  get isUnderPolicy(): boolean {
    return this.opened.isUnderPolicy;
  }

  async request(request: ExternalRequest): Promise<Decision> {
    const { gate, marker } = this.opened.parts;
    const { json, captured, notes, earlier } = this.read(request, GATED_ROLE);
    if (earlier && !this.open.has(earlier.call!)) return decisionIn(this.eventIndex.opOf(earlier.call!)!);
    if (!this.isUnderPolicy)
      throw new ExternalRunError(
        'policy_changed',
        'the run was started under another policy or log than the present one; seal it, and start another',
      );
    if (earlier) return this.decide(this.open.get(earlier.call!)!);
    if (this.open.size >= MAX_OPEN_CALLS)
      throw new ExternalRunError(
        'too_many_open_calls',
        `${MAX_OPEN_CALLS} calls of this run have no result yet; report those first`,
      );
    const name = request.tool.toLowerCase();
    const delegated = (this.settings.approve === 'agent' && gate.mayAsk(name)) || undefined;
    const index = this.recording.writer.begin(GATED_ROLE, captured, { delegated, ...notes });
    const open = this.track(
      index,
      request.tool,
      json,
      gate.decide(name, () => json),
    );
    marker?.advance();
    return this.decide(open);
  }

  /** The same outcome again changes nothing. */
  answer(index: number, outcome: Outcome): void {
    this.checkOpen();
    const open = this.open.get(index);
    if (open === undefined) return this.checkRepeat(index, outcome);
    if (!open.isLetThrough)
      throw new ExternalRunError(
        'not_allowed',
        `call ${index} has no verdict yet, so its tool must not have run`,
      );
    const { writer, parts } = this.recording;
    if (open.ruling && this.eventIndex.unplaced.get(index)!.approved === undefined)
      writer.approval({ approved: true, by: parts.journal.heading.agent, call: index, note: INFERRED });
    this.end(open, this.answerOf(outcome));
  }

  /** Returns the call's index. */
  observe(observed: ObservedCall): number {
    const { eventIndex, recording } = this;
    const { gate, journal } = recording.parts;
    const isObservedRun = journal.heading.meta.witnessed.entropy_sources.includes(OBSERVED_SOURCE);
    const { role = isObservedRun ? GATED_ROLE : OBSERVED_ROLE, tool, started, ended = Date.now() } = observed;
    const { json, captured, notes, earlier } = this.read(observed, OBSERVED_ROLE);
    let index = earlier?.call;
    if (index === undefined) {
      index = eventIndex.at(validTime(started), () => recording.writer.begin(role, captured, notes));
      gate.count(tool.toLowerCase());
      this.track(index, tool, json, undefined).isLetThrough = true;
    }
    const open = this.open.get(index);
    if (open) eventIndex.at(validTime(ended), () => this.end(open, this.answerOf(observed.outcome)));
    return index;
  }

  note({ key, ...note }: NoteOptions & Keyed): void {
    this.checkOpen();
    const { writer, capturer, marker } = this.opened.parts;
    const given = checkStep(note);
    const thought = capturer.text(given.thought, { part: 'thought' });
    const action = capturer.text(given.action, { part: 'action' });
    const role = escapeRole(capturer.name(given.role));
    const stored = key === undefined ? undefined : journalKey(key, ['note', role, thought, action]);
    if (this.earlierUse(stored)) return;
    writer.open({ role, thought, action, is_final: false }, [], stored);
    marker?.advance();
  }

  /** The oldest open call that has all that is given. */
  findOpen({
    id,
    tool,
    ...rest
  }: Partial<Pick<ExternalRequest, 'id' | 'tool' | 'arguments'>>): number | undefined {
    const { capturer } = this.opened.parts;
    const args = 'arguments' in rest ? canonicalJson(this.describe(rest.arguments)) : undefined;
    const fits = (given: string | undefined, stored?: string): boolean =>
      given === undefined || capturer.name(given) === stored;
    for (const [index, { line }] of this.eventIndex.unplaced) {
      const { tool_name, arguments: requested } = line.request;
      if (
        fits(id, line.id) &&
        fits(tool, tool_name) &&
        (args === undefined || args === canonicalJson(requested))
      )
        return index;
    }
    return undefined;
  }

  /** Ends an open call whose result will not come. */
  drop(index: number): void {
    this.checkOpen();
    this.open.get(index)?.call.abandon();
    this.open.delete(index);
  }

  /** Lets go of the run, for `open` to go on with. */
  close(): Promise<void> {
    return (this.closing ??= this.sealing?.then(noop, noop) ?? this.letGo());
  }

  /** Open calls are dropped. Calling it again gives the same result. */
  async seal({ abandoned = false } = {}): Promise<ExternalSeal> {
    if (this.opened.isFromSummary)
      throw invalidOption('a run that was opened from its summary cannot be sealed');
    if (!this.sealing) this.checkOpen();
    return (this.sealing ??= this.writeAndAnchor(abandoned));
  }

  private async writeAndAnchor(isAbandoned: boolean): Promise<ExternalSeal> {
    const { folder, root, calls, anchoring } = await seal(this.recording, 0, {
      isAbandoned,
      log: this.settings.log,
    });
    const sealed = { folder, root, calls };
    if (anchoring.status === 'anchored')
      return { ...sealed, anchoring: { status: 'anchored', receiptPath: anchoring.receiptPath } };
    if (anchoring.status === 'failed')
      return { ...sealed, anchoring: anchoringAfter(anchoring.error, anchoring.message) };
    const isNamed = this.opened.parts.journal.heading.run !== undefined;
    return {
      ...sealed,
      anchoring: isNamed ? { status: 'pending', message: 'it has not been sent to the log' } : anchoring,
    };
  }

  private async letGo(): Promise<void> {
    const { parts } = this.opened;
    const { journal, marker } = parts;
    try {
      for (const { call } of this.open.values()) call.leave();
      await this.recording.close('suspended', 0);
      if (!this.settings.usesSummary) {
        await marker?.wait(this.eventIndex.wholeEvents);
        await journal.file.sync();
      } else if (this.isUnderPolicy) {
        const rulings = [...this.open].flatMap(([index, { ruling }]) =>
          ruling ? [[index, ruling] as const] : [],
        );
        writeSummary(parts, Object.fromEntries(rulings));
      }
    } finally {
      await marker?.stop();
      await journal.close('keep');
    }
  }

  /** A crash may have come between a request and its refusal, or between a denial and its refusal. */
  private takeOver(index: number): void {
    const { line, approved } = this.eventIndex.unplaced.get(index)!;
    const { tool_name, arguments: args } = line.request;
    const ruling = approved ? undefined : this.opened.rulings[index];
    const open = this.track(index, decodeText(tool_name), args, ruling);
    if (approved === false) this.end(open, ruling ? refusalBy(ruling, DENIED) : failure('drop', NO_RESULT));
    else if (ruling && ruling.verdict !== 'ask') this.end(open, refusalBy(ruling));
    else open.isLetThrough ||= ruling === undefined;
  }

  private track(index: number, name: string, args: Json, ruling: Ruling | undefined): OpenRequest {
    const { approve } = this.opened.parts;
    const call = new Call(this.recording, index, { name, read: () => args, approve, judged: { ruling } });
    const isDelegated =
      ruling?.verdict === 'ask' && this.eventIndex.unplaced.get(index)!.line.delegated === true;
    const open = { call, ruling, isLetThrough: isDelegated };
    call.onAbandon(() =>
      this.end(
        open,
        ruling && !open.isLetThrough ? refusalBy(ruling, NO_DECISION.sealed) : failure('drop', NO_RESULT),
      ),
    );
    this.open.set(index, open);
    return open;
  }

  /** A repeat shares the first request's wait. */
  private decide(open: OpenRequest): Decision | Promise<Decision> {
    const { call, ruling } = open;
    if (open.decision) return open.decision;
    if (open.isLetThrough && ruling)
      return { call: call.index, verdict: 'ask', reason: ruling.reason, ruleId: ruling.ruleId };
    if (open.isLetThrough) return this.allowAgain(call.index);
    return (open.decision = call.admit((refusal): Decision => {
      if (this.closing && !call.answer) throw this.closed();
      if (refusal) return decisionIn({ tool_call_idx: call.index, ...this.end(open, refusal) } as Op);
      open.isLetThrough = true;
      return { call: call.index, verdict: 'allow' };
    }));
  }

  /** An earlier process may have said so already, so a missing mark is no ground to record a refusal. */
  private async allowAgain(call: number): Promise<Decision> {
    const { writer, marker, marks } = this.opened.parts;
    if (marks !== 'require') return { call, verdict: 'allow' };
    writer.start();
    if (await marker!.require(this.eventIndex.events)) return { call, verdict: 'allow' };
    throw new RecorderError(
      'marks_unchecked',
      `the log did not acknowledge the mark that call ${call} requires`,
    );
  }

  private end({ call }: OpenRequest, answer: Answer): Answer {
    this.open.delete(call.index);
    return call.end(() => answer, sizeAndHashOf);
  }

  private checkRepeat(index: number, outcome: Outcome): void {
    const op = this.eventIndex.opOf(index);
    if (op === undefined) throw new ExternalRunError('no_such_call', `this run has no call ${index}`);
    if (!isCall(op))
      throw new ExternalRunError('not_allowed', `call ${index} was refused, so its tool must not run`);
    const [recorded, answer] = [canonicalJson(answerIn(op)), this.answerOf(outcome)];
    if (canonicalJson(answer) !== recorded && canonicalJson(sizeAndHashOf(answer)) !== recorded)
      throw new ExternalRunError(
        'other_answer',
        `call ${index} has another result already, which cannot be changed`,
      );
  }

  private answerOf(outcome: Outcome): Answer {
    if ('output' in outcome)
      return answerTo(describeOutput(this.describe(outcome.output)).response, undefined);
    const { error } = outcome;
    const thrown = typeof error === 'string' ? new ToolError('tool_error', error) : error;
    return answerTo(describeFailure(thrown, '', this.opened.parts.capturer).response, undefined);
  }

  private describe(value: unknown): Json {
    return this.opened.parts.capturer.describe(value, { part: 'output' });
  }

  private read({ tool, arguments: given, id, key }: ExternalRequest, kind: string) {
    this.checkOpen();
    const { capturer } = this.opened.parts;
    const json = this.describe(given);
    const captured = { name: capturer.name(tool), args: new Captured(json) };
    const notes = {
      id: id && capturer.name(id),
      key: key === undefined ? undefined : journalKey(key, [kind, captured.name, captured.args.text]),
    };
    return { json, captured, notes, earlier: this.earlierUse(notes.key) };
  }

  private earlierUse(key: string | undefined): KeyUse | undefined {
    const use = key === undefined ? undefined : this.eventIndex.keys.find(key);
    if (use === undefined || use.key === key) return use;
    throw new ExternalRunError(
      'key_reused',
      'this key was used before, with other content; give each request its own',
    );
  }

  /** A line may wait in memory for a full disk, and a repeat must not acknowledge it before it is written. */
  private checkOpen(): void {
    if (this.closing ?? this.sealing) throw this.closed();
    this.eventIndex.file.flush();
  }

  private closed(): RecorderError {
    const state = this.sealing ? 'sealed; start another' : 'closed; open it again';
    return new RecorderError('run_sealed', `the run is ${state}`);
  }
}

function decisionIn(op: Op): Decision {
  const call = op.tool_call_idx;
  if (isCall(op)) return { call, verdict: 'allow', answered: true };
  return {
    call,
    verdict: op.disposition === 'phantom' ? 'phantom' : 'block',
    reason: op.reason,
    ruleId: op.rule_id,
  };
}

function validTime(time = NaN): number | undefined {
  return Number.isNaN(new Date(time).getTime()) ? undefined : Math.trunc(time);
}

function noop(): void {}
