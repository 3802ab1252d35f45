// Takes a run from its end to its receipt. Every step can be repeated, by any process.
import { ExternalRun, finishSeal, type ExternalSeal, type LogOptions } from '#recorder';
import { hasCode, HookError } from '../errors.js';
import type { AgentName } from '../event.js';
import { inTurn } from './queue.js';
import { HookState } from './state.js';

/** After so long with no event, a conversation counts as abandoned. */
const IDLE_MS = 2 * 3600_000;
const LOCK_WAIT_MS = 10_000;

export type Finished = { readonly folder: string } & (
  | { readonly seal: ExternalSeal }
  | { readonly error: unknown }
);

export function isIdle(state: HookState, name: string): boolean {
  return Date.now() - (state.lastEventAt(name) ?? Infinity) > IDLE_MS;
}

export function hasRunsToFinish(state: HookState): boolean {
  return state.runs('ended').length > 0 || state.runs('open').some((name) => isIdle(state, name));
}

/** For a run that has ended or is idle. Undefined if another process has finished it, or it is in use again. */
export async function finishRun(
  state: HookState,
  name: string,
  { log, anchors }: { readonly log: LogOptions | undefined; readonly anchors: boolean },
): Promise<ExternalSeal | undefined> {
  const folder = state.bundleOf(name);
  const isAbandoned = state.lastEventAt(name) !== undefined;
  // The name under which it waits for the log is vouched for by the credential.
  if (log === undefined && state.run(isAbandoned ? 'open' : 'ended', name)?.isAnchored)
    throw new HookError(
      'no_credential',
      'the run was started with a log, so sealing it needs that log and credential',
    );
  try {
    const run = await inTurn(() => ExternalRun.open(folder, { log, marks: 'later' }), LOCK_WAIT_MS);
    if (isAbandoned && state.lastEventAt(name) !== undefined && !isIdle(state, name))
      return await run.close().then(() => undefined);
    await run.seal({ abandoned: isAbandoned });
  } catch (error) {
    if (hasCode(error, 'no_journal', 'empty_journal', 'damaged_journal')) {
      // Trying again would change nothing.
      state.end(name);
      state.forget(name);
    }
    if (!hasCode(error, 'run_sealed')) throw error;
  }
  state.end(name);
  if (!anchors) return undefined;
  const seal = await inTurn(() => finishSeal(folder, log), LOCK_WAIT_MS);
  if (seal.anchoring.status !== 'pending') state.forget(name);
  return seal;
}

/** Ends an agent's conversations now, and finishes all its runs that have ended. */
export async function* sealConversations(
  out: string,
  agent: AgentName,
  log: LogOptions | undefined,
): AsyncGenerator<Finished> {
  const state = new HookState(out);
  if (state.runs('open').length > 0) {
    const lock = await inTurn(() => state.lock(), LOCK_WAIT_MS);
    try {
      for (const name of state.runs('open'))
        if ((state.run('open', name)?.agent ?? agent) === agent) state.end(name);
    } finally {
      await lock.release();
    }
  }
  for (const name of state.runs('ended')) {
    if ((state.run('ended', name)?.agent ?? agent) !== agent) continue;
    const folder = state.bundleOf(name);
    yield await finishRun(state, name, { log, anchors: true }).then(
      (seal) => ({ folder, seal: seal! }),
      (error: unknown) => ({ folder, error }),
    );
  }
}
