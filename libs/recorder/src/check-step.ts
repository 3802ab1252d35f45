import { quote } from '#tlog';
import { invalidOption } from './errors.js';
import type { StepOptions } from './options.js';
import { NESTED_ROLE } from './replay.js';

const MEMBERS = 'thought, action, calls, final, role and number';

/** For callers without types: a wrong one would spoil the whole bundle, and a misspelled member go unrecorded. */
export function checkStep(step: StepOptions): Required<Omit<StepOptions, 'number'>> & StepOptions {
  if (typeof step !== 'object' || step === null)
    throw invalidOption(`a step is an object with any of ${MEMBERS}`);
  const { thought = '', action = '', role = 'assistant', final = false, number, calls = [], ...rest } = step;
  const [other] = Object.keys(rest);
  if (other !== undefined) throw invalidOption(`a step has no member ${quote(other)}; it has ${MEMBERS}`);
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
