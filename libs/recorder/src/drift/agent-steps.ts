// A run as its agent made it, without what only timing and numbering add, and what makes two of its parts alike.
import {
  canonicalJson,
  isCall,
  matchRecorderSteps,
  type AnsweredStep,
  type Approval,
  type Op,
  type Step,
} from '#bundle';
import type { Pass } from './align.js';

export interface AgentCall {
  readonly op: Op;
  /** In lower case. */
  readonly tool: string;
  readonly approval?: Omit<Approval, 'call'>;
}

export interface AgentStep {
  readonly step: Step;
  /** That of a nested step names the tool that made it, since the call's index shifts. */
  readonly role: string;
  readonly calls: readonly AgentCall[];
  /** The number of its first start step, or else its own. */
  readonly began: number;
  /** It, or a call that it lies within, overlaps a step that is neither within it nor around it. */
  parallel: boolean;
}

const WITHIN_CALL = /(?<= within )call (\d+)$/;

/** In the order in which they began. A start or an approval that fits no call stays a step, so that an edit shows. */
export function agentSteps(steps: readonly AnsweredStep[]): AgentStep[] {
  const { started } = matchRecorderSteps(steps);
  const own = new Set([...started.values()].flatMap(({ start, approval }) => [start, approval?.step]));
  const tools = new Map(
    steps.flatMap(({ ops }) => ops.map((op) => [op.tool_call_idx, op.tool_name.toLowerCase()])),
  );
  const found = steps
    .filter(({ step }) => !own.has(step))
    .map(({ step, ops }): AgentStep => {
      let began = step.step;
      const calls = ops.map((op) => {
        const { start, approval } = started.get(op.tool_call_idx) ?? {};
        began = Math.min(began, start?.step ?? began);
        return {
          op,
          tool: tools.get(op.tool_call_idx)!,
          approval: approval && withoutCall(approval.decision),
        };
      });
      const role = step.role.replace(WITHIN_CALL, (text, index) => tools.get(Number(index)) ?? text);
      return { step, role, calls, began, parallel: false };
    })
    .sort((a, b) => a.began - b.began);
  markParallel(found);
  return found;
}

function withoutCall({ approved, by, note }: Approval): AgentCall['approval'] {
  return { approved, by, ...(note !== undefined && { note }) };
}

function markParallel(steps: readonly AgentStep[]): void {
  const byCall = new Map(steps.flatMap((each) => each.calls.map(({ op }) => [`${op.tool_call_idx}`, each])));
  const parentOf = ({ step }: AgentStep) => byCall.get(WITHIN_CALL.exec(step.role)?.[1] ?? '');
  const lastToEnd = new Map<AgentStep | undefined, AgentStep>();
  for (const each of steps) {
    const sibling = lastToEnd.get(parentOf(each));
    if (sibling && sibling.step.step > each.began) sibling.parallel = each.parallel = true;
    if (!sibling || sibling.step.step < each.step.step) lastToEnd.set(parentOf(each), each);
  }
  for (const each of steps) each.parallel ||= parentOf(each)?.parallel ?? false;
}

const toolOf = ({ tool }: AgentCall): string => JSON.stringify(tool);
const requestOf = (call: AgentCall): string => toolOf(call) + canonicalJson(call.op.request);

function allOf(call: AgentCall): string {
  const { op, approval = null } = call;
  if (!isCall(op)) return requestOf(call) + canonicalJson([approval, op.disposition, op.reason]);
  const { outcome } = op;
  return (
    requestOf(call) + canonicalJson([approval, outcome.kind === 'ok' ? [outcome.output] : outcome.error])
  );
}

/** For the calls of two steps that are paired. */
export const CALL_PASSES: readonly Pass<AgentCall>[] = [
  { key: allOf },
  { key: requestOf },
  { key: requestOf, moves: true },
  { key: toolOf },
  { key: () => '' },
];

const wordsOf = ({ role, step }: AgentStep): string => JSON.stringify([role, step.thought, step.action]);
export const whole = (each: AgentStep): string => wordsOf(each) + each.calls.map(allOf).join();
const requests = (each: AgentStep): string => each.calls.map(requestOf).join() || wordsOf(each);
const tools = ({ calls, role }: AgentStep): string => calls.map(toolOf).join() || `role ${role}`;

export const STEP_PASSES: readonly Pass<AgentStep>[] = [
  { key: whole },
  { key: requests },
  { key: whole, moves: true },
  { key: requests, moves: true },
  { key: (each) => wordsOf(each) + tools(each) },
  { key: tools },
  // Elsewhere, a call of the same tool with other arguments is another call.
  { key: (each) => (each.parallel ? tools(each) : undefined), moves: true },
  { key: (each) => (each.step.thought || each.step.action ? wordsOf(each) : undefined) },
  { key: ({ calls }) => `${calls.length > 0}` },
];
