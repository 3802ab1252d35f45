// What an event adds to its conversation's run, whether the hook holds that run or a collector does.
import { createHash } from 'node:crypto';
import { formatWireJson, type Decision, type ExternalRun } from '#recorder';
import { hasCode } from '#service/reason';
import { HookError } from './errors.js';
import type { HookVerdict, NoteEvent, RequestEvent, ResultEvent } from './event.js';

/** An agent reports no result for a call that its user declined. Each hook reads all the open calls, so the oldest go. */
const MAX_OPEN_CALLS = 64;

export type StepEvent = NoteEvent | RequestEvent | ResultEvent;

export interface Recorded {
  /** For a request. */
  readonly verdict?: HookVerdict;
  /** What the user should be told. */
  readonly notice?: string;
}

/** `delivery` is the same only when one hook sends its event again. It stands in for an id that the agent did not give. */
export async function recordEvent(
  run: ExternalRun,
  event: StepEvent,
  delivery?: string,
): Promise<HookVerdict | undefined> {
  if (event.kind === 'request') {
    const { verdict, reason, ruleId } = await recordRequest(run, event, delivery);
    return { verdict, reason, ruleId };
  }
  if (event.kind === 'result') recordResult(run, event, delivery);
  else {
    const { id, role, text } = event;
    run.note({ role, thought: text, key: id === undefined ? delivery : keyOf('note', id, role, text) });
  }
  return undefined;
}

/** A run's hiding is fixed at its start, so one that is in the clear must end once hiding is asked for. */
export function requireHiding(run: ExternalRun, hide: boolean | undefined): void {
  if (hide && !run.isHidden) throw new HookError('not_hidden', 'the run was started without --hide');
}

/** For an error after which the conversation goes on in another run: what to tell the user. */
export function whyRunMustEnd(error: unknown): string | undefined {
  if (hasCode(error, 'policy_changed')) return 'the policy has changed';
  if (hasCode(error, 'not_hidden')) return 'values are to be hidden from now on';
  return hasCode(error, 'run_full') ? 'the run is full' : undefined;
}

export function nextRunNotice(cause: string, name: string): string {
  return `${cause}, so this conversation goes on as the run ${name}, with new budgets`;
}

async function recordRequest(run: ExternalRun, event: RequestEvent, delivery?: string): Promise<Decision> {
  const { id, tool, arguments: args } = event;
  const key = id === undefined ? delivery : keyOf('request', id, tool, args);
  // Some models use an id again. A request that follows the result of its like is a new call, and must be judged.
  for (let use = 0; ; use++) {
    const decision = await run.request({ id, tool, arguments: args, key: key && `${key}/${use}` });
    if (decision.answered) continue;
    for (const call of run.openCalls.slice(0, -MAX_OPEN_CALLS)) run.drop(call);
    return decision;
  }
}

function recordResult(run: ExternalRun, event: ResultEvent, delivery?: string): void {
  const { id, tool, arguments: args, outcome } = event;
  const key = id === undefined ? delivery : keyOf('result', id, tool, args, outcome);
  const isRepeat = key !== undefined && run.hasKey(key);
  const exact = run.findOpen({ id, tool, arguments: args });
  const call = exact ?? (id === undefined ? undefined : run.findOpen({ id, tool }));
  if (isRepeat && (id === undefined || exact === undefined)) return;
  if (call !== undefined) {
    try {
      run.answer(call, outcome, key);
      if (exact === undefined) noteOtherArguments(run, call, args);
      return;
    } catch (error) {
      // It still waits for its approver, so the agent went ahead without a verdict.
      if (!hasCode(error, 'not_allowed')) throw error;
    }
  }
  run.observe({ id, tool, arguments: args, outcome, key: isRepeat ? undefined : key });
}

/** Another hook, or the user, may change a call after the policy has judged it. */
function noteOtherArguments(run: ExternalRun, call: number, args: unknown): void {
  const thought = `call ${call} was reported with other arguments than it was requested with`;
  run.note({ role: 'hook', thought, action: formatWireJson(args) });
}

function keyOf(...parts: readonly unknown[]): string {
  return createHash('sha256').update(formatWireJson(parts)).digest('hex');
}
