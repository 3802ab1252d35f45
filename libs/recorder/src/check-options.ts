// What the types promise, checked for callers that have none.
import { quote } from '#tlog';
import { invalidOption } from './errors.js';
import type { RunOptions, StepOptions } from './options.js';
import { NESTED_ROLE } from './replay.js';

const OPTIONS: readonly string[] = [
  'out',
  'agent',
  'name',
  'log',
  'marks',
  'policy',
  'redact',
  'replay',
  'seed',
  'runId',
  'faults',
  'witnessed',
  'provenance',
] satisfies (keyof RunOptions)[];
const STEP_MEMBERS = 'thought, action, calls, final, role and number';

export function checkOptions(options: RunOptions): void {
  if (typeof options?.out !== 'string' || options.out === '')
    throw invalidOption("`out` must be the path of the bundle's folder");
  // A misspelled `policy` or `redact` would otherwise fail open.
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined)
    throw invalidOption(`there is no option ${quote(unknown)}; there are ${OPTIONS.join(', ')}`);
  const { marks = 'background', runId = 0, redact = String, log = false } = options;
  if (!['background', 'wait', 'require'].includes(marks))
    throw invalidOption('`marks` must be "background", "wait" or "require"');
  for (const name of ['agent', 'name', 'policy', 'replay'] as const) {
    if (name === 'policy' && options[name] instanceof URL) continue;
    if (options[name] !== undefined && typeof options[name] !== 'string')
      throw invalidOption(`\`${name}\` must be text`);
  }
  if (log !== false && (typeof log !== 'object' || log === null))
    throw invalidOption('`log` must be false, or an object such as { trust, token, url }');
  if (runId !== runId >>> 0) throw invalidOption('`runId` must be a whole number from 0 to 2^32-1');
  if (typeof redact !== 'function') throw invalidOption('`redact` must be a function');
}

/** A wrong type would spoil the whole bundle, and a misspelled member go unrecorded. */
export function checkStep(step: StepOptions): Required<Omit<StepOptions, 'number'>> & StepOptions {
  if (typeof step !== 'object' || step === null)
    throw invalidOption(`a step is an object with any of ${STEP_MEMBERS}`);
  const { thought = '', action = '', role = 'assistant', final = false, number, calls = [], ...rest } = step;
  const [other] = Object.keys(rest);
  if (other !== undefined)
    throw invalidOption(`a step has no member ${quote(other)}; it has ${STEP_MEMBERS}`);
  if (typeof role !== 'string' || NESTED_ROLE.test(role))
    throw invalidOption('a role must be text that does not end in "within call" and a number');
  if (typeof final !== 'boolean') throw invalidOption("a step's `final` must be true or false");
  if (!Array.isArray(calls)) throw invalidOption("a step's `calls` must be a list");
  for (const call of calls) {
    if (typeof call?.name !== 'string' || !('arguments' in call) || typeof call.dispatch !== 'function')
      throw invalidOption('a call needs a `name`, its `arguments`, and a function to `dispatch`');
    const { simulatedLatencyMs: latency = 0 } = call;
    if (!Number.isSafeInteger(latency) || latency < 0)
      throw invalidOption('simulatedLatencyMs must be a whole number, 0 or more');
  }
  return { thought, action, role, final, number, calls };
}
