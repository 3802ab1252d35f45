// A recorded run as a list of turns, in the order in which they happened.
import {
  isRecorderStep,
  readRecorderStep,
  type AnsweredStep,
  type Approval,
  type CallDetails,
  type CallForm,
  type Op,
  type ToolRequest,
} from '#bundle';

/** Ends the role of a step that a tool made. A replay runs no tool, so it has to supply those steps itself. */
export const NESTED_ROLE = / within call (\d+)$/;

/** A step that the agent made, with the turns that follow from it: its own, and those of what its tools did. */
export interface Act {
  /** Absent for nested steps whose parent is not in the run. */
  readonly own?: AnsweredStep;
  readonly turns: Turn[];
  taken: boolean;
}

export interface RecordedCall {
  readonly op: Op;
  readonly request: ToolRequest;
  readonly step: AnsweredStep;
  readonly act: Act;
  /** Present if it took its place when it ended. */
  readonly form?: CallForm;
  readonly started?: number;
  readonly ended?: number;
  taken: boolean;
}

export type Turn = {
  readonly act: Act;
  readonly step: AnsweredStep;
  readonly time?: number;
  played?: true;
} & (
  | { readonly kind: 'step' }
  | { readonly kind: 'begin' | 'start' | 'chunk' | 'end'; readonly call: RecordedCall }
  | { readonly kind: 'approval'; readonly call: RecordedCall; readonly approval: Approval }
);

export interface Script {
  readonly turns: readonly Turn[];
  /** The agent's own, in the order in which it made them. */
  readonly calls: readonly RecordedCall[];
  readonly acts: readonly Act[];
}

/** `steps` are of a bundle that verifies. */
export function scriptOf(steps: readonly AnsweredStep[], details: readonly CallDetails[]): Script {
  const started = new Set(steps.map(({ step }) => readRecorderStep(step)?.call));
  const calls: RecordedCall[] = [];
  const acts = new Map<AnsweredStep, Act>();
  const actOf = (answered: AnsweredStep): Act => {
    const parent = NESTED_ROLE.exec(answered.step.role)?.[1];
    const act =
      acts.get(answered) ??
      (parent === undefined ? { own: answered, turns: [], taken: false } : calls[Number(parent)]?.act);
    return acts.set(answered, act ?? { turns: [], taken: true }).get(answered)!;
  };

  // By index, so that a parent comes before the calls that it made.
  const ops = steps.flatMap((step) =>
    step.ops.map((op, i) => ({ op, step, request: step.step.tool_requests[i]! })),
  );
  for (const { op, step, request } of ops.sort((a, b) => a.op.tool_call_idx - b.op.tool_call_idx)) {
    const known = details[op.tool_call_idx];
    const form =
      step.ops.length > 1 ? undefined : (known?.form ?? (started.has(op.tool_call_idx) ? {} : undefined));
    const times = { started: timeOf(known?.started), ended: timeOf(known?.ended) };
    calls.push({ op, request, step, act: actOf(step), form, ...times, taken: false });
  }

  const chunks = new Map(
    calls.flatMap((call, i) => (details[i]?.chunks ?? []).map((at) => [at, call] as const)),
  );
  const turns: Turn[] = [];
  const [begun, ended] = [new Set<RecordedCall>(), new Set<RecordedCall>()];
  const push = (turn: Turn): void => void (turns.push(turn), turn.act.turns.push(turn));
  const add = (call: RecordedCall, kind: 'start' | 'chunk' | 'end' | Approval): void => {
    if (!call.form || ended.has(call)) return;
    const of = { act: call.act, step: call.step, call };
    if (!begun.has(call)) push({ ...of, kind: 'begin', time: call.started });
    begun.add(call);
    if (kind === 'end') ended.add(call);
    if (typeof kind === 'object') push({ ...of, kind: 'approval', approval: kind });
    else push({ ...of, kind, time: kind === 'end' ? call.ended : undefined });
  };
  let position = 0;
  for (const answered of steps) {
    for (; chunks.has(position); position++) add(chunks.get(position)!, 'chunk');
    position++;
    const call = calls[answered.ops[0]?.tool_call_idx ?? -1];
    if (isRecorderStep(answered.step)) {
      const read = readRecorderStep(answered.step)!;
      add(calls[read.call]!, 'approved' in read ? read : 'start');
    } else if (call?.form) add(call, 'end');
    else push({ kind: 'step', act: actOf(answered), step: answered, time: call?.started });
  }
  return {
    turns,
    calls: calls.filter(({ act, step }) => act.own === step),
    acts: turns.flatMap(({ kind, act, step }) => (kind === 'step' && act.own === step ? [act] : [])),
  };
}

function timeOf(text: string | undefined): number | undefined {
  return (typeof text === 'string' && Date.parse(text)) || undefined;
}
