// run.tool: a function that stands in for a tool, and gives its caller just what the tool gives.
import { types } from 'node:util';
import { skipped, type CallForm, type Json } from '#bundle';
import { quote } from '#tlog';
import { Captured } from '../values/captured.js';
import type { CapturedRequest } from '../journal/step-writer.js';
import type { Approver } from '../options.js';
import { wasLeftUndecided } from '../policy/gate.js';
import type { Recording } from '../recording.js';
import type { ReplayedCall } from '../replay/replayed-call.js';
import { describeLive } from '../values/describe.js';
import { answerIn, deliver, failure, type Answer, type Settled } from './answer.js';
import { Call, STILL_RUNNING } from './call.js';
import { isGenerator, recordGenerator } from './generator.js';
import { followThenable, isThenable } from './thenable.js';
import {
  afterRunning,
  describeFailure,
  describeOutput,
  isInjected,
  omit,
  settle,
  unwrap,
  type Fold,
} from './tool-answer.js';

const NEVER_AWAITED = 'nobody had awaited what the tool returned when the run was sealed';

type AnyFunction = (this: unknown, ...params: unknown[]) => unknown;

export interface OwnToolOptions {
  readonly arguments?: (...params: never[]) => unknown;
  /** In place of the run's. */
  readonly approve?: Approver;
  readonly fold?: Fold;
  /** Its caller may leave an approval open and go on. A replay then refuses at once, and does not hold it up. */
  readonly mayLeaveApproval?: boolean;
}

/** A lone argument is recorded as it is; an array, none or several as a list. */
export function listArguments(...params: unknown[]): unknown {
  return params.length === 1 && !Array.isArray(params[0]) ? params[0] : params;
}

export function standInFor(
  recording: Recording,
  name: string,
  fn: AnyFunction,
  options: OwnToolOptions,
): AnyFunction {
  const kind = Object.prototype.toString.call(fn);
  const yields = kind === '[object AsyncGeneratorFunction]';
  const tool = new Tool(recording, name, fn, options, yields, kind === '[object AsyncFunction]');
  let standIn: AnyFunction = function (...params) {
    return tool.call(this, params);
  };
  // Like the tool's own body, its call starts when the first chunk is asked for.
  if (yields) {
    standIn = async function* (...params) {
      const result = tool.call(this, params);
      return yield* (types.isPromise(result) ? await result : result) as AsyncIterable<unknown, unknown>;
    };
  } else if (tool.promises) {
    standIn = async function (...params) {
      return await tool.call(this, params);
    };
  }
  return Object.defineProperties(standIn, { name: { value: fn.name }, length: { value: fn.length } });
}

class Tool {
  private readonly storedName: string;
  private hasWarned = false;

  constructor(
    private readonly recording: Recording,
    private readonly name: string,
    private readonly fn: AnyFunction,
    private readonly options: OwnToolOptions,
    private readonly yields: boolean,
    /** Whether it is known to return promises. If so, a call that does not run is a rejection too, and not a throw. */
    public promises: boolean,
  ) {
    this.storedName = recording.parts.capturer.name(name);
  }

  call(self: unknown, params: unknown[]): unknown {
    const { recording, name, options } = this;
    const { writer, parts, replay } = recording;
    const pick = (): Settled => settle(() => (options.arguments ?? listArguments)(...(params as never[])));
    const picked = pick();
    const args = stored(picked, (value) => parts.capturer.describe(value, { part: 'arguments', tool: name }));
    let request: CapturedRequest = { name: this.storedName, args: new Captured(args) };
    let call: Call;
    try {
      const role = `assistant${recording.roleSuffix()}`;
      if (!writer.hasRoomFor(request)) request = { ...request, args: new Captured(omit(request.args.text)) };
      if (replay) return this.replayed(replay.call(request));
      const read = (): Json => stored(pick(), describeLive);
      call = new Call(recording, writer.begin(role, request), {
        name,
        read,
        approve: options.approve ?? parts.approve,
      });
    } catch (error) {
      return this.fail(error);
    }
    parts.marker?.advance();

    let sync: true | undefined = true;
    const result = call.admit((refusal) => {
      const form: CallForm = this.yields ? { generator: 'async', sync: true } : { sync };
      return refusal
        ? this.refuse(call, refusal, form)
        : this.dispatch(call, () => this.fn.apply(self, params), form);
    });
    sync = undefined;
    return result;
  }

  private refuse(call: Call, refusal: Answer, form: CallForm): unknown {
    const refused = settle(() =>
      deliver({ answer: call.end(() => (call.noteForm(this.promises ? {} : form), refusal)) }),
    );
    return this.fail((refused as PromiseRejectedResult).reason);
  }

  private dispatch(call: Call, invoke: () => unknown, form: CallForm): unknown {
    const settled = settle(() => call.within(invoke));
    if (!form.sync && settled.status === 'fulfilled' && isGenerator(settled.value)) this.warnOfPromise();
    if (settled.status === 'rejected' || !isThenable(settled.value)) return this.finish(call, settled, form);
    this.promises = true;
    let message = NEVER_AWAITED;
    call.unreadSince = performance.now();
    call.onAbandon(() => call.end(() => (call.noteForm({ unanswered: true }), failure('timeout', message))));
    return followThenable(settled.value, (start) => {
      [message, call.unreadSince] = [STILL_RUNNING, undefined];
      return call.within(start).then(
        (value) => this.finish(call, { status: 'fulfilled', value }, {}),
        (reason: unknown) => this.finish(call, { status: 'rejected', reason }, {}),
      );
    });
  }

  private finish(call: Call, settled: Settled, form: CallForm): unknown {
    const { name: tool, options, recording } = this;
    const { capturer } = recording.parts;
    if (settled.status === 'rejected') settled = { status: 'rejected', reason: afterRunning(settled.reason) };
    // The run has ended, and says that this call had not.
    if (call.answer) return unwrap(settled);
    if (settled.status === 'fulfilled' && isGenerator(settled.value))
      return recordGenerator(settled.value, { call, recording, tool, form, fold: options.fold });

    const described =
      settled.status === 'fulfilled'
        ? describeOutput(capturer.describe(settled.value, { part: 'output', tool }))
        : describeFailure(settled.reason, tool, capturer);
    const answer = call.endAs(described, form, true);
    return 'outcome' in answer && isInjected(answer.fault) ? deliver({ answer }) : unwrap(settled);
  }

  /** A framework would take the promise for the tool's one result, and say nothing. */
  private warnOfPromise(): void {
    if (this.hasWarned) return;
    this.hasWarned = true;
    process.emitWarning(
      `the tool ${quote(this.storedName)} had to wait for a mark or an approval, so its caller got a promise of its generator; declare it as \`async function*\``,
      { code: 'HOLDFAST_GENERATOR' },
    );
  }

  private replayed(call: ReplayedCall): unknown {
    if (call.op && !call.form?.sync) this.promises = true;
    if (this.options.mayLeaveApproval && call.op && wasLeftUndecided(call.op))
      call.settle({ status: 'fulfilled', value: answerIn(call.op) });
    return call.result(this.options.fold);
  }

  private fail(error: unknown): unknown {
    if (this.promises) return Promise.reject(error as Error);
    throw error;
  }
}

function stored(picked: Settled, describe: (value: unknown) => Json): Json {
  return picked.status === 'fulfilled' ? describe(picked.value) : skipped('unreadable');
}
