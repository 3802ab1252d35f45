import {
  isCall,
  isRecorderStep,
  opEvent,
  stepEvent,
  type AnsweredStep,
  type Json,
  type Op,
  type Outcome,
  type RunRecords,
  type Step,
  type TraceEvent,
} from '#bundle';
import {
  agentSteps,
  CALL_PASSES,
  STEP_PASSES,
  whole,
  type AgentCall,
  type AgentStep,
} from './agent-steps.js';
import { align, Budget, zip, type Pair } from './align.js';
import { firstChange, type ValueChange } from './value-change.js';

export type DifferenceKind =
  | 'setting'
  /** A step with no call that one run lacks, or its role, its finality or the numbering. */
  | 'step'
  | 'thought'
  | 'action'
  | 'request'
  | 'approval'
  | 'refusal'
  | 'fault'
  | 'outcome'
  /** The same step or call, at another place or time. */
  | 'order'
  /** A line of trace.jsonl. */
  | 'event';

/** Numbers and names are those of the first run, if it has the step or the call. */
interface Position {
  readonly step?: number;
  readonly call?: number;
  readonly tool?: string;
  /** In a trace, counted from 0. */
  readonly event?: number;
}

export interface Difference extends Position, ValueChange {
  readonly kind: DifferenceKind;
}

/**
 * Each way in which two runs differ, earliest first, and last what only timing explains. It looks at all that the root
 * covers and at nothing else, so there is none exactly when the roots are equal.
 */
export function* differencesBetween(
  a: RunRecords,
  b: RunRecords,
  budget = new Budget(),
): Generator<Difference> {
  const settingsOfA: Record<string, unknown> = { ...a.meta.witnessed };
  const settingsOfB: Record<string, unknown> = { ...b.meta.witnessed };
  for (const name of Object.keys({ ...settingsOfA, ...settingsOfB }).sort()) {
    yield* differ('setting', {}, name, settingsOfA[name], settingsOfB[name]);
  }

  const pairs = align(agentSteps(a.steps), agentSteps(b.steps), STEP_PASSES, budget);
  // If both runs call their last step final, it is no further difference that those are not the same step.
  const ends = [a, b].map(({ steps }) => steps.at(-1)?.step);
  const lastSteps = ends.every((step) => step?.is_final) ? ends : [];
  const found = [
    ...pairs.flatMap((pair) => [...compareSteps(pair, lastSteps, budget)]),
    ...compareTiming(pairs),
  ];
  yield* found.length > 0 ? found : compareAsRecorded(a.steps, b.steps);
  for (const [event, pair] of zip(a.traceEvents, b.traceEvents).entries()) yield* compareEvents(pair, event);
}

function* compareSteps(
  { a, b, moved }: Pair<AgentStep>,
  lastSteps: readonly (Step | undefined)[],
  budget: Budget,
): Generator<Difference> {
  const position = { step: (a ?? b)!.step.step };
  if (!a || !b) {
    const calls = zip(a?.calls ?? [], b?.calls ?? []);
    if (calls.length === 0) yield* differ('step', position, 'step', a && outline(a), b && outline(b));
    for (const pair of calls) yield* compareTools(pair);
    return;
  }
  if (moved && !a.parallel && !b.parallel) yield reordered('position', a, b);
  yield* differ('thought', position, 'thought', a.step.thought, b.step.thought);
  yield* differ('action', position, 'action', a.step.action, b.step.action);
  yield* compareCalls(a.calls, b.calls, budget);
  if (a.role !== b.role) yield* differ('step', position, 'role', a.role, b.role);
  else if (!lastSteps.includes(a.step.is_final ? a.step : b.step))
    yield* differ('step', position, 'is_final', a.step.is_final, b.step.is_final);
}

function* compareCalls(
  ofA: readonly AgentCall[],
  ofB: readonly AgentCall[],
  budget: Budget,
): Generator<Difference> {
  const pairs = ofA.length > 1 || ofB.length > 1 ? align(ofA, ofB, CALL_PASSES, budget) : zip(ofA, ofB);
  const sameTool: [AgentCall, AgentCall][] = [];
  // A step asks for all its calls before any is answered.
  for (const { a, b, moved } of pairs) {
    if (!a || !b || a.tool !== b.tool) {
      yield* compareTools({ a, b });
      continue;
    }
    sameTool.push([a, b]);
    const position = positionOf(a.op);
    if (moved) {
      const [before, after] = [`call ${a.op.tool_call_idx}`, `call ${b.op.tool_call_idx}`];
      yield { kind: 'order', ...position, path: 'position', before, after };
    }
    yield* differ('request', position, 'arguments', a.op.request, b.op.request);
  }
  for (const [a, b] of sameTool) {
    yield* differ('approval', positionOf(a.op), 'approval', a.approval, b.approval);
    yield* compareAnswers(a.op, b.op);
  }
}

function compareTools({ a, b }: Pair<AgentCall>): Difference[] {
  return differ('request', positionOf((a ?? b)!.op), 'tool', a?.tool, b?.tool);
}

function compareAnswers(a: Op, b: Op): Difference[] {
  const position = positionOf(a);
  if (!isCall(a) || !isCall(b)) return differ('refusal', position, 'refusal', refusalOf(a), refusalOf(b));
  const [x, y] = [a.outcome, b.outcome];
  const faults = [a, b].map(({ fault }) => fault && { kind: fault.kind, domain: fault.domain });
  const outcome =
    x.kind === 'ok' && y.kind === 'ok'
      ? differ('outcome', position, 'output', x.output, y.output)
      : differ('outcome', position, 'error', errorOf(x), errorOf(y));
  return [...differ('fault', position, 'fault', faults[0], faults[1]), ...outcome];
}

/** One difference at most, however many parallel calls changed places: each one that does moves others. */
function compareTiming(pairs: readonly Pair<AgentStep>[]): Difference[] {
  const parallel = pairs.flatMap(({ a, b, moved }) =>
    a && b && (a.parallel || b.parallel) ? { a, b, moved } : [],
  );
  const inA = parallel.toSorted((x, y) => x.a.step.step - y.a.step.step);
  const inB = parallel.toSorted((x, y) => x.b.step.step - y.b.step.step);
  const overtaken = inA.find((pair, i) => pair !== inB[i]);
  if (overtaken && !canEndInOrder(pairs)) return [reordered('ended', overtaken.a, overtaken.b)];
  const moved = parallel.find((pair) => pair.moved);
  return moved ? [reordered('began', moved.a, moved.b)] : [];
}

/** Whether parallel calls end in one order, if a call that one run lacks may be any of the like ones begun beside it. */
function canEndInOrder(pairs: readonly Pair<AgentStep>[]): boolean {
  if (pairs.every(({ a, b }) => a && b)) return false;
  const texts = pairs.map(({ a, b }) => whole((a ?? b)!));
  let group = 0;
  const grouped = pairs
    .map((pair, i) => ({ ...pair, group: texts[i] === texts[i - 1] ? group : ++group }))
    .filter(({ a, b }) => !a || !b || a.parallel || b.parallel);
  const byEnd = (side: 'a' | 'b'): number[] =>
    grouped
      .filter((pair) => pair[side])
      .sort((x, y) => x[side]!.step.step - y[side]!.step.step)
      .map((pair) => pair.group);
  const inOrder = align(byEnd('a'), byEnd('b'), [{ key: String }], new Budget()).filter(
    ({ a, b }) => a === b,
  );
  return inOrder.length >= grouped.filter(({ a, b }) => a && b).length;
}

function reordered(path: 'position' | 'began' | 'ended', a: AgentStep, b: AgentStep): Difference {
  const position = a.calls.length === 1 ? positionOf(a.calls[0]!.op) : { step: a.step.step };
  const place = ({ began, step }: AgentStep): string => `step ${path === 'began' ? began : step.step}`;
  return { kind: 'order', ...position, path, before: place(a), after: place(b) };
}

/** The first event that differs, for runs in which the agent did the same: it is a start step, or a number. */
function compareAsRecorded(ofA: readonly AnsweredStep[], ofB: readonly AnsweredStep[]): Difference[] {
  const events = ({ step, ops }: AnsweredStep): string => stepEvent(step) + ops.map(opEvent).join();
  const { a, b } = zip(ofA, ofB).find(({ a, b }) => !a || !b || events(a) !== events(b)) ?? {};
  if (!a && !b) return [];
  const position = { step: (a ?? b)!.step.step };
  if (!a || !b || isRecorderStep(a.step) || isRecorderStep(b.step)) {
    const [x, y] = [a, b].map((each) => each && `${each.step.role} ${each.step.action}`.trimEnd());
    if (x !== y) return differ('order', position, 'timing', x, y);
  }
  return [
    ...differ('step', position, 'step', a!.step.step, b!.step.step),
    ...differ('step', position, 'role', a!.step.role, b!.step.role),
    ...zip(a!.ops, b!.ops).flatMap(({ a, b }) =>
      differ('step', positionOf((a ?? b)!), 'tool_call_idx', a?.tool_call_idx, b?.tool_call_idx),
    ),
    ...differ('step', position, 'events', events(a!), events(b!)),
  ].slice(0, 1);
}

function compareEvents({ a, b }: Pair<TraceEvent>, event: number): Difference[] {
  const position = { event, step: (a ?? b)!.step };
  const content = differ('event', position, 'content', a?.content, b?.content);
  return content.length > 0 ? content : differ('event', position, 'event', a, b);
}

/** The records are JSON, though their types do not say so. */
function differ(
  kind: DifferenceKind,
  position: Position,
  name: string,
  a: unknown,
  b: unknown,
): Difference[] {
  const change = firstChange(name, a as Json | undefined, b as Json | undefined);
  return change ? [{ kind, ...position, ...change }] : [];
}

function positionOf({ step, tool_call_idx, tool_name }: Op): Position {
  return { step, call: tool_call_idx, tool: tool_name.toLowerCase() };
}

function outline({ step: { action, thought } }: AgentStep): unknown {
  return { action, thought };
}

function refusalOf(op: Op): unknown {
  return isCall(op) ? undefined : { disposition: op.disposition, reason: op.reason, rule_id: op.rule_id };
}

function errorOf(outcome: Outcome): unknown {
  return outcome.kind === 'err' ? outcome.error : undefined;
}
