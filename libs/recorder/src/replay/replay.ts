import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { canonicalJson, type AnsweredStep, type Step, type ToolRequest } from '#bundle';
import { answerIn, failure, type Answer } from '../calls/answer.js';
import { settle, sizeAndHashOf } from '../calls/tool-answer.js';
import { Captured } from '../values/captured.js';
import type { EventIndex } from '../journal/event-index.js';
import type { CapturedRequest, StepHeading, StepWriter } from '../journal/step-writer.js';
import { ReplayedCall } from './replayed-call.js';
import { scriptOf, type Act, type RecordedCall, type Script, type Turn } from './script.js';
import type { ReplaySource } from './source.js';
import { Unused } from './unused.js';

/** How much longer than it took live the agent may take over what comes next, before it counts as drifted. */
const PATIENCE_MS = 2000;
/** The most of a recorded pause that is waited for. */
const MAX_PAUSE_MS = 60_000;
const NO_ANSWER = failure('tool_error', 'the replayed run has no further call to answer this one');

/** What the agent has done, in place of an act's own step. */
type Claim = { readonly write: () => void } | CallClaim;

interface CallClaim {
  readonly request: CapturedRequest;
  readonly replayed: ReplayedCall;
  /** Whether it has the recorded arguments. */
  readonly isSame: boolean;
}

/**
 * Answers an agent from a recording. What the agent does is matched to an act of the recording, and then waits for its
 * turn, so that parallel branches end in the recorded order. Once the agent has drifted, nothing waits.
 */
export class Replay {
  private readonly script: Script;
  private readonly byRequest: Unused<RecordedCall>;
  private readonly byTool: Unused<RecordedCall>;
  private readonly byPlacement: Unused<RecordedCall>;
  private readonly byStep: Unused<Act>;
  /** Whether any call took its place when it ended. If none did, steps come in one order only. */
  private readonly hasTurns: boolean;
  /** The acts whose own step is still to be written. */
  private readonly claims = new Map<Act, Claim>();
  /** The index in this run of each call that is open. */
  private readonly indexes = new Map<RecordedCall, number>();
  private readonly answered = new Map<number, ReplayedCall>();
  private readonly timers = new Set<NodeJS.Timeout>();
  private next = 0;
  private hasDrifted = false;
  private isClosing = false;
  /** The agent has just had an answer, and gets to act on it before the next. */
  private isPaused = false;
  private stall?: NodeJS.Timeout;

  constructor(
    source: ReplaySource,
    private readonly writer: StepWriter,
    private readonly eventIndex: EventIndex,
    private readonly onWritten: () => void,
  ) {
    const { calls, acts } = (this.script = scriptOf(...source.opened()));
    this.hasTurns = calls.some(({ form }) => form);
    this.byRequest = new Unused(calls, ({ request }) =>
      keyOf(request.tool_name, canonicalJson(request.arguments)),
    );
    this.byTool = new Unused(calls, ({ request }) => keyOf(request.tool_name));
    this.byPlacement = new Unused(calls, ({ form }) => (form ? 'at end' : 'at once'));
    this.byStep = new Unused(acts, ({ own }) => this.stepKey(own!.step, own!.ops.length));
    this.skipWritten(source);
  }

  /** The calls whose answer could only come near to the one that was given live. */
  get inexact(): number[] {
    return [...this.answered]
      .flatMap(([index, { isExact }]) => (isExact ? [] : [index]))
      .sort((a, b) => a - b);
  }

  wasPlacedAtEnd({ name, args }: CapturedRequest): boolean {
    return this.hasTurns && this.byRequest.first(keyOf(name, args.text))?.form !== undefined;
  }

  /** For run.tool: the first unused call with this tool and these arguments, or else with this tool. */
  call(request: CapturedRequest): ReplayedCall {
    const same = this.byRequest.first(keyOf(request.name, request.args.text));
    const call = same ?? this.byTool.first(keyOf(request.name));
    const replayed = new ReplayedCall(call?.op, call?.form);
    if (call) call.taken = true;
    if (call?.form) this.claim(call.act, { request, replayed, isSame: same !== undefined });
    else {
      const write = (): void => {
        const answer = call ? answerIn(call.op) : NO_ANSWER;
        replayed.settle(settle(() => this.end(this.writer.begin('assistant', request), answer, replayed)));
        this.pause();
      };
      this.claim(call?.step.ops.length === 1 && !call.act.taken ? call.act : undefined, { write });
    }
    return replayed;
  }

  /** For run.step: the n-th call gets the n-th answer, whatever it asks, as in Cogitator. */
  step(heading: StepHeading, requests: readonly CapturedRequest[]): Promise<Answer[]> {
    const answers = requests.map(() => {
      const call = this.byPlacement.first('at once');
      if (call) call.taken = true;
      return call ? answerIn(call.op) : NO_ANSWER;
    });
    return new Promise((resolve, reject) => {
      const write = (): void => {
        try {
          resolve(
            this.writer.open(heading, requests).map((attempt, i) => this.writer.answer(attempt, answers[i]!)),
          );
        } catch (error) {
          reject(error as Error);
        }
      };
      this.claim(this.byStep.first(this.stepKey(heading, requests.length)), { write });
    });
  }

  /** Writes all that the agent has done. */
  close(): void {
    this.isClosing = true;
    this.advance();
    if (this.claims.size > 0 || this.indexes.size > 0) this.drift();
    for (const timer of this.timers) clearTimeout(timer);
  }

  private claim(act: Act | undefined, claim: Claim): void {
    if (act === undefined) {
      this.drift();
      (claim as { write: () => void }).write();
    } else {
      act.taken = true;
      this.claims.set(act, claim);
      if (this.hasDrifted) for (const turn of act.turns) this.play(turn);
      else this.advance();
    }
    this.onWritten();
  }

  private advance(): void {
    const { turns } = this.script;
    const from = this.next;
    while (turns[this.next]?.act.taken && (!this.isPaused || this.isClosing)) this.play(turns[this.next++]!);
    if (this.next > from) {
      clearTimeout(this.stall);
      this.stall = undefined;
    }
    if (this.claims.size > 0 && !this.isPaused)
      this.stall ??= setTimeout(() => this.drift(), PATIENCE_MS + pauseBefore(this.next, turns));
  }

  private pause(): void {
    if (this.isPaused || this.hasDrifted) return;
    this.isPaused = true;
    setImmediate(() => {
      this.isPaused = false;
      if (this.isClosing || this.hasDrifted) return;
      this.advance();
      this.onWritten();
    });
  }

  private drift(): void {
    clearTimeout(this.stall);
    if (this.hasDrifted) return;
    this.hasDrifted = true;
    for (const turn of this.script.turns.slice(this.next)) if (turn.act.taken) this.play(turn);
    this.onWritten();
  }

  private play(turn: Turn): void {
    if (turn.played) return;
    turn.played = true;
    const claim = turn.act.own === turn.step ? this.claims.get(turn.act) : undefined;
    if (claim && (turn.kind === 'step' || turn.kind === 'end')) this.claims.delete(turn.act);
    if (claim && 'write' in claim) return claim.write();
    try {
      if (turn.kind === 'step') this.copy(turn.step);
      else this.playCall(turn, claim);
    } catch (reason) {
      // The journal cannot be written, or is full. If nobody waits for this turn, the root will show it.
      claim?.replayed.settle({ status: 'rejected', reason });
    }
  }

  private playCall(turn: Turn & { call: RecordedCall }, claim?: CallClaim): void {
    const { writer } = this;
    const { call } = turn;
    if (turn.kind === 'begin') {
      const index = writer.begin(call.step.step.role, claim?.request ?? captured(call.request));
      writer.noteForm(index, call.form!);
      return void this.indexes.set(call, index);
    }
    const index = this.indexes.get(call);
    if (index === undefined) return;
    if (turn.kind === 'start') writer.start();
    // Nobody approved other arguments.
    if (turn.kind === 'approval' && claim?.isSame !== false)
      writer.approval({ ...turn.approval, call: index });
    if (turn.kind === 'chunk') {
      writer.chunk(index);
      claim?.replayed.releaseChunk();
    }
    if (turn.kind === 'end') {
      this.indexes.delete(call);
      const value = this.end(index, answerIn(call.op), claim?.replayed);
      const give = (): void => claim?.replayed.settle({ status: 'fulfilled', value });
      // Live, it had no answer by the seal. Only an agent that has drifted waits for one.
      if (!call.form!.unanswered) give();
      else if (claim) this.timers.add(setTimeout(give, PATIENCE_MS + pauseBetween(call.started, call.ended)));
    }
    if (claim && (turn.kind === 'chunk' || turn.kind === 'end')) this.pause();
  }

  private end(index: number, answer: Answer, replayed: ReplayedCall | undefined): Answer {
    if (replayed) this.answered.set(index, replayed);
    return this.writer.answer(this.writer.place(index), answer, sizeAndHashOf);
  }

  private copy({ step, ops }: AnsweredStep): void {
    const number = step.step > this.eventIndex.nextStep ? step.step : undefined;
    this.writer
      .open({ ...step, step: number }, step.tool_requests.map(captured))
      .forEach((attempt, i) => this.writer.answer(attempt, answerIn(ops[i]!)));
  }

  /** A note has nothing but its words to be known by. */
  private stepKey(
    { thought, action, role }: Pick<Step, 'thought' | 'action' | 'role'>,
    calls: number,
  ): string {
    return this.hasTurns && calls === 0 ? canonicalJson([thought, action, role]) : '';
  }

  /** A resumed replay goes on after the steps that it has. */
  private skipWritten(source: ReplaySource): void {
    const { turns, calls } = this.script;
    const { events, root } = this.eventIndex.whole;
    this.hasDrifted = source.stateAt(events) !== root;
    for (let steps = events - this.eventIndex.calls; steps > 0 && this.next < turns.length;) {
      const { kind, act } = turns[this.next++]!;
      if (kind !== 'begin' && kind !== 'chunk') steps--;
      if (!act.taken) for (const turn of act.turns) turn.played = true;
      act.taken = true;
    }
    for (const call of calls) call.taken = call.act.taken;
  }
}

const keyOf = (tool: string, args = ''): string => `${canonicalJson(tool.toLowerCase())}${args}`;

function captured({ tool_name: name, arguments: args }: ToolRequest): CapturedRequest {
  return { name, args: new Captured(args) };
}

/** How long the agent took, live, to come to this turn. */
function pauseBefore(position: number, turns: readonly Turn[]): number {
  let [before, after] = [position - 1, position];
  while (before >= 0 && turns[before]!.time === undefined) before--;
  while (after < turns.length && turns[after]!.time === undefined) after++;
  return pauseBetween(turns[before]?.time, turns[after]?.time);
}

function pauseBetween(from = NaN, to = NaN): number {
  return Math.min(Math.max(to - from, 0), MAX_PAUSE_MS) || 0;
}
