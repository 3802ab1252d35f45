// A start step is marked before its call ends. These rules make that mark bind the call that follows it.
import { quote } from '#tlog';
import { equalJson } from './json/value.js';
import { describeOp, type AnsweredStep } from './pair-steps.js';
import { isRecorderStep, readRecorderStep, START_ROLE, type Approval, type Start } from './recorder-steps.js';
import { isCall, isDrop, type Op, type Step } from './records.js';

/** The recorder's steps for one call. */
interface StartedCall {
  readonly start: Step;
  approval?: { readonly step: Step; readonly decision: Approval };
}

interface RecorderStepMatches {
  /** By call index. A step that breaks a rule is not here. */
  readonly started: ReadonlyMap<number, Readonly<StartedCall>>;
  /** A sentence for each of the first few that do, safe to print. */
  readonly problems: readonly string[];
}

/** One fails the bundle, so a million need not be listed. */
const MAX_PROBLEMS = 10;

export function matchRecorderSteps(steps: readonly AnsweredStep[]): RecorderStepMatches {
  const started = new Map<number, StartedCall>();
  const problems: string[] = [];
  let calls: Map<number, Op> | undefined;
  for (const { step } of steps) {
    if (!isRecorderStep(step)) continue;
    calls ??= new Map(steps.flatMap(({ ops }) => ops.map((op) => [op.tool_call_idx, op] as const)));
    const problem = match(step, calls, started);
    if (problem !== undefined && problems.length < MAX_PROBLEMS)
      problems.push(
        `step ${step.step}, ${step.role === START_ROLE ? 'a start' : 'an approval'} step, ${problem}`,
      );
  }
  return { started, problems };
}

/** Adds the step to `started`, or says what is wrong with it. */
function match(
  step: Step,
  calls: ReadonlyMap<number, Op>,
  started: Map<number, StartedCall>,
): string | undefined {
  const said = readRecorderStep(step);
  if (said === undefined) return 'is not in the form that the recorder writes';
  const op = calls.get(said.call);
  if (op === undefined) return `names call ${said.call}, which is not in the run`;
  if (op.step < step.step) return `comes after ${describeOp(op)}, which ended in step ${op.step}`;

  const known = started.get(said.call);
  const earlier = 'tool' in said ? known?.start : known?.approval?.step;
  if (earlier) return `is the second for ${describeOp(op)}, after step ${earlier.step}`;
  if ('tool' in said) {
    const problem = otherRequest(said, op);
    if (problem === undefined) started.set(said.call, { start: step });
    return problem;
  }
  if (known === undefined) return `has no start step of ${describeOp(op)} before it`;
  // A crash between a denial and its refusal leaves the call open, and so a drop.
  if (!said.approved && isCall(op) && !isDrop(op))
    return `denies ${describeOp(op)}, but that call has a result`;
  known.approval = { step, decision: said };
  return undefined;
}

function otherRequest(start: Start, op: Op): string | undefined {
  if (start.tool !== op.tool_name.toLowerCase())
    return `requests ${quote(start.tool)}, but the transcript has ${describeOp(op)}`;
  return equalJson(start.arguments, op.request) ? undefined : `has other arguments than ${describeOp(op)}`;
}
