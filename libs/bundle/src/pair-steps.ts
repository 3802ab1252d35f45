import { quote } from '#tlog';
import { BundleError } from './errors.js';
import { equalJson } from './json/value.js';
import type { Op, Step } from './records.js';

/** A step with the ops that answer its requests, in the order of those requests. */
export interface AnsweredStep {
  readonly step: Step;
  readonly ops: readonly Op[];
}

/** Checks that each request has exactly one op and each op a request, and puts them in chain order. */
export function pairStepsWithOps(steps: readonly Step[], ops: readonly Op[]): AnsweredStep[] {
  const answered = steps.map((step, i) => {
    const last = steps[i - 1]?.step ?? -1;
    if (step.step <= last) refuse(`step ${step.step} comes after step ${last}, but step numbers must rise`);
    return { step, ops: [] as Op[] };
  });
  const byNumber = new Map(answered.map((each) => [each.step.step, each]));
  for (const op of orderByIndex(ops)) {
    const owner = byNumber.get(op.step);
    if (!owner) refuse(`${describeOp(op)} belongs to step ${op.step}, which is not in the trace`);
    owner.ops.push(op);
  }
  answered.forEach(checkAnswers);
  return answered;
}

export function orderByIndex(ops: readonly Op[]): Op[] {
  const ordered = ops.toSorted((a, b) => a.tool_call_idx - b.tool_call_idx);
  ordered.forEach(({ tool_call_idx: index }, expected) => {
    if (index < expected) refuse(`two calls have the index ${index}`);
    if (index > expected) refuse(`there is a gap in the call indexes: call ${expected} is missing`);
  });
  return ordered;
}

function checkAnswers({ step: { step, tool_requests: requests }, ops }: AnsweredStep): void {
  if (requests.length !== ops.length) {
    refuse(
      `the number of calls in step ${step} is ${requests.length} in the trace, but ${ops.length} in the transcript`,
    );
  }
  requests.forEach(({ tool_name: name, arguments: args }, i) => {
    const op = ops[i]!;
    if (name !== op.tool_name && name.toLowerCase() !== op.tool_name.toLowerCase()) {
      refuse(`step ${step} requests ${quote(name)}, but the transcript has ${describeOp(op)}`);
    }
    if (!equalJson(args, op.request)) {
      refuse(`the arguments of ${describeOp(op)} are not those that step ${step} requests`);
    }
  });
}

export const describeOp = (op: Op): string => `call ${op.tool_call_idx} (${quote(op.tool_name)})`;

function refuse(problem: string): never {
  throw new BundleError('inconsistent_run', `the trace and the transcript do not add up: ${problem}`);
}
