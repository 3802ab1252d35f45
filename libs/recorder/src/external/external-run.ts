// A run whose agent is in another process. It says what it is about to do, and later what came of it.
import { canonicalJson, isCall, OBSERVED_ROLE, OBSERVED_SOURCE, type Json } from '#bundle';
import { answerIn, answerTo, type Answer } from '../calls/answer.js';
import { escapeRole } from '../calls/step.js';
import { describeFailure, describeOutput, sizeAndHashOf } from '../calls/tool-answer.js';
import { checkStep } from '../check-options.js';
import { invalidOption, RecorderError, ToolError } from '../errors.js';
import type { EventIndex } from '../journal/event-index.js';
import { journalKey, type KeyUse } from '../journal/key-index.js';
import type { NoteOptions } from '../options.js';
import { Recording } from '../recording.js';
import { seal } from '../seal.js';
import { Captured } from '../values/captured.js';
import { ExternalRunError } from './errors.js';
import { anchoringAfter } from './finish-seal.js';
import { MemoryShare } from './open-call-memory.js';
import { OpenRequests } from './open-requests.js';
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

/** Whatever one of its methods has returned from is in the journal. */
export class ExternalRun {
  private readonly recording: Recording;
  private readonly eventIndex: EventIndex;
  private readonly open: OpenRequests;
  private readonly memory: MemoryShare | undefined;
  private closing?: Promise<void>;
  private sealing?: Promise<ExternalSeal>;

  private constructor(
    private readonly opened: OpenedRun,
    private readonly settings: ExternalSettings,
  ) {
    this.recording = new Recording(opened.parts);
    this.eventIndex = opened.parts.journal.eventIndex;
    this.memory = settings.memory && new MemoryShare(settings.memory);
    this.open = new OpenRequests(this.recording, this.memory);
  }

  static async start(options: ExternalStart): Promise<ExternalRun> {
    return new ExternalRun(await startExternal(options), options);
  }

  /** After `close`, or a crash. Calls that were open stay open. */
  static async open(folder: string, settings: ExternalSettings): Promise<ExternalRun> {
    const run = new ExternalRun(await openExternal(folder, settings), settings);
    try {
      run.open.takeOver(run.opened.rulings);
      return run;
    } catch (error) {
      await run.close();
      throw error;
    }
  }

  get folder(): string {
    return this.opened.parts.journal.folder;
  }

  get isHidden(): boolean {
    return this.opened.parts.journal.hiding !== undefined;
  }

  get calls(): number {
    return this.eventIndex.calls;
  }

  /** Oldest first. */
  get openCalls(): number[] {
    return [...this.eventIndex.unplaced.keys()];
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
    const { unplaced } = this.eventIndex;
    const { json, captured, notes, earlier } = this.read(request, GATED_ROLE);
    if (earlier && !unplaced.has(earlier.call!)) return this.open.decide(earlier.call!);
    if (!this.isUnderPolicy)
      throw new ExternalRunError(
        'policy_changed',
        'the run was started under another policy or log than the present one; seal it, and start another',
      );
    if (earlier) return this.open.decide(earlier.call!);
    if (unplaced.size >= MAX_OPEN_CALLS)
      throw new ExternalRunError(
        'too_many_open_calls',
        `${MAX_OPEN_CALLS} calls of this run have no result yet; report those first`,
      );
    this.memory?.check(captured.args);
    const name = request.tool.toLowerCase();
    const delegated = (this.settings.approve === 'agent' && gate.mayAsk(name)) || undefined;
    const index = this.recording.writer.begin(GATED_ROLE, captured, { delegated, ...notes });
    this.memory?.take(index, captured.args);
    this.open.add(
      index,
      request.tool,
      json,
      gate.decide(name, () => json),
    );
    marker?.advance();
    return this.open.decide(index);
  }

  /** The same outcome again changes nothing. `key` is only for `hasKey`. */
  answer(index: number, outcome: Outcome, key?: string): void {
    this.checkOpen();
    if (!this.eventIndex.unplaced.has(index)) return this.checkRepeat(index, outcome);
    this.open.answer(index, this.answerOf(outcome), key === undefined ? undefined : this.journalKey(key, []));
  }

  /** Whether anything was recorded with this key. */
  hasKey(key: string): boolean {
    this.checkOpen();
    return this.eventIndex.keys.find(this.journalKey(key, [])) !== undefined;
  }

  /** Returns the call's index. */
  observe(observed: ObservedCall): number {
    const { details, unplaced } = this.eventIndex;
    const { gate, journal, writer } = this.opened.parts;
    const isObservedRun = journal.heading.meta.witnessed.entropy_sources.includes(OBSERVED_SOURCE);
    const { role = isObservedRun ? GATED_ROLE : OBSERVED_ROLE, tool, started, ended = Date.now() } = observed;
    const { json, captured, notes, earlier } = this.read(observed, OBSERVED_ROLE);
    let index = earlier?.call;
    if (index === undefined) {
      index = details.at(validTime(started), () => writer.begin(role, captured, notes));
      gate.count(tool.toLowerCase());
      this.open.add(index, tool, json, undefined, true);
    }
    if (unplaced.has(index))
      details.at(validTime(ended), () => this.open.answer(index, this.answerOf(observed.outcome)));
    return index;
  }

  note({ key, ...note }: NoteOptions & Keyed): void {
    this.checkOpen();
    const { writer, capturer, marker } = this.opened.parts;
    const given = checkStep(note);
    const thought = capturer.text(given.thought, { part: 'thought' });
    const action = capturer.text(given.action, { part: 'action' });
    const role = escapeRole(capturer.name(given.role));
    const stored = key === undefined ? undefined : this.journalKey(key, ['note', role, thought, action]);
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
      if (!fits(id, line.id) || !fits(tool, line.request.tool_name)) continue;
      if (args === undefined) return index;
      const requested = this.open.argumentsOf(index);
      if (requested === undefined ? id !== undefined : requested === args) return index;
    }
    return undefined;
  }

  /** Ends an open call whose result will not come. */
  drop(index: number): void {
    this.checkOpen();
    this.open.drop(index);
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
    return (this.sealing ??= this.writeAndAnchor(abandoned).finally(() => this.memory?.releaseAll()));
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
      const rulings = this.open.leave();
      await this.recording.close('suspended', 0);
      if (!this.settings.usesSummary) {
        await marker?.wait(this.eventIndex.wholeEvents);
        await journal.file.sync();
      } else if (this.isUnderPolicy) writeSummary(parts, rulings);
    } finally {
      this.memory?.releaseAll();
      await marker?.stop();
      await journal.close('keep');
    }
  }

  private checkRepeat(index: number, outcome: Outcome): void {
    const op = this.eventIndex.opOf(index);
    if (op === undefined) throw new ExternalRunError('no_such_call', `this run has no call ${index}`);
    if (!isCall(op))
      throw new ExternalRunError('not_allowed', `call ${index} was refused, so its tool must not run`);
    const opened = this.opened.parts.journal.hiding?.withOpenedOutcome(op) ?? op;
    const [recorded, answer] = [canonicalJson(answerIn(opened)), this.answerOf(outcome)];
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
      key: key === undefined ? undefined : this.journalKey(key, [kind, captured.name, captured.args.text]),
    };
    return { json, captured, notes, earlier: this.earlierUse(notes.key) };
  }

  private journalKey(given: string, content: readonly string[]): string {
    return journalKey(given, content, this.opened.parts.journal.hiding?.key);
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
    if (this.sealing) throw new RecorderError('run_sealed', 'the run is sealed; start another');
    if (this.closing) throw new RecorderError('run_sealed', 'the run is closed; open it again');
    this.eventIndex.file.flush();
  }
}

function validTime(time = NaN): number | undefined {
  return Number.isNaN(new Date(time).getTime()) ? undefined : Math.trunc(time);
}

function noop(): void {}
