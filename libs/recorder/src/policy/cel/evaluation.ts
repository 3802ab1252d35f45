// The state of the one evaluation that is under way. Evaluation is synchronous, so there is never a second.
import { isCelError, type CelResult } from '@bufbuild/cel';
import type { Unanswered } from '../condition.js';

/** Work is counted and not timed, so that a busy machine, and a check years later, give the same verdict. */
const MAX_STEPS = 5_000_000;
const STEPS_OF_A_FAILURE = 10;
/** Tells our causes from the library's, which may quote a value. Only an error's message survives `&&` and `||`. */
const OWN = 'holdfast: ';

export const WRONG_TYPE = 'a value has the wrong type';
const TOO_COSTLY = `it takes more than ${MAX_STEPS} steps`;

let steps = 0;
let sawWithheld = false;
/** The patterns that this evaluation has used. */
export const usedPatterns = new Set<object>();

export function evaluate(program: () => CelResult): boolean | Unanswered {
  steps = 0;
  sawWithheld = false;
  // A failure is a value in CEL, and a loop may make one for each item. Stack traces would be most of its cost.
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  let result: CelResult;
  try {
    result = program();
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    usedPatterns.clear();
  }
  if (typeof result === 'boolean' && steps <= MAX_STEPS) return result;
  return { cause: causeOf(result), needsWithheld: sawWithheld };
}

function causeOf(result: CelResult): string {
  if (steps > MAX_STEPS) return TOO_COSTLY;
  if (!isCelError(result)) return 'it gives neither true nor false';
  return result.message.startsWith(OWN) ? result.message.slice(OWN.length) : WRONG_TYPE;
}

/** Call it before the work that it pays for. */
export function spend(amount: number): void {
  steps += amount;
  if (steps > MAX_STEPS) fail(TOO_COSTLY);
}

export function fail(cause: string): never {
  steps += STEPS_OF_A_FAILURE;
  throw new Error(OWN + cause);
}

export function noteWithheld(): void {
  sawWithheld = true;
}
