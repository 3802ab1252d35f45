import {
  isCall,
  type AnsweredStep,
  type Json,
  type Op,
  type Outcome,
  type RunRecords,
  type TraceEvent,
} from '#bundle';
import { firstChange, type ValueChange } from './value-change.js';

export type DifferenceKind =
  | 'setting'
  /** A step that one run lacks, or its role, its finality or the numbering. */
  | 'step'
  | 'thought'
  | 'action'
  | 'request'
  | 'refusal'
  | 'fault'
  | 'outcome'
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
 * Each way in which two runs differ, earliest first. It looks at all that the root covers and at nothing else,
 * so there is none exactly when the roots are equal. Steps pair up by position, and so do the calls in a step.
 */
export function* differencesBetween(a: RunRecords, b: RunRecords): Generator<Difference> {
  const settingsOfA: Record<string, unknown> = { ...a.meta.witnessed };
  const settingsOfB: Record<string, unknown> = { ...b.meta.witnessed };
  for (const name of Object.keys({ ...settingsOfA, ...settingsOfB }).sort()) {
    yield* differ('setting', {}, name, settingsOfA[name], settingsOfB[name]);
  }

  // One added step or call renumbers all that follow, so numbering is reported only where nothing explains it.
  let differed = false;
  for (const [x, y] of sideBySide(a.steps, b.steps)) {
    const found = [...compareSteps(x, y)];
    if (!differed && found.length === 0) found.push(...compareNumbering(x!, y!));
    differed ||= found.length > 0;
    yield* found;
  }
  for (const [x, y, event] of sideBySide(a.traceEvents, b.traceEvents)) yield* compareEvents(x, y, event);
}

function* compareSteps(a: AnsweredStep | undefined, b: AnsweredStep | undefined): Generator<Difference> {
  const position = { step: (a ?? b)!.step.step };
  if (!a || !b) {
    yield* differ('step', position, 'step', a && outline(a), b && outline(b));
    for (const [x, y] of sideBySide(a?.ops ?? [], b?.ops ?? [])) yield* compareTools(x, y);
    return;
  }
  yield* differ('thought', position, 'thought', a.step.thought, b.step.thought);
  yield* differ('action', position, 'action', a.step.action, b.step.action);
  const sameTool: [Op, Op][] = [];
  // A step asks for all its calls before any is answered.
  for (const [x, y] of sideBySide(a.ops, b.ops)) {
    const otherTool = compareTools(x, y);
    if (otherTool.length > 0) yield* otherTool;
    else {
      sameTool.push([x!, y!]);
      yield* differ('request', positionOf(x!), 'arguments', x!.request, y!.request);
    }
  }
  for (const [x, y] of sameTool) yield* compareAnswers(x, y);
  const role = differ('step', position, 'role', a.step.role, b.step.role);
  yield* role.length > 0 ? role : differ('step', position, 'is_final', a.step.is_final, b.step.is_final);
}

function compareTools(a: Op | undefined, b: Op | undefined): Difference[] {
  return differ(
    'request',
    positionOf((a ?? b)!),
    'tool',
    a?.tool_name.toLowerCase(),
    b?.tool_name.toLowerCase(),
  );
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

function compareNumbering(a: AnsweredStep, b: AnsweredStep): Difference[] {
  return [
    ...differ('step', { step: a.step.step }, 'step', a.step.step, b.step.step),
    ...a.ops.flatMap((op, i) =>
      differ('step', positionOf(op), 'tool_call_idx', op.tool_call_idx, b.ops[i]!.tool_call_idx),
    ),
  ].slice(0, 1);
}

function compareEvents(a: TraceEvent | undefined, b: TraceEvent | undefined, event: number): Difference[] {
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

function* sideBySide<T>(a: readonly T[], b: readonly T[]): Generator<[T | undefined, T | undefined, number]> {
  for (let i = 0; i < a.length || i < b.length; i++) yield [a[i], b[i], i];
}

function positionOf({ step, tool_call_idx, tool_name }: Op): Position {
  return { step, call: tool_call_idx, tool: tool_name.toLowerCase() };
}

function outline({ step: { action, thought } }: AnsweredStep): unknown {
  return { action, thought };
}

function refusalOf(op: Op): unknown {
  return isCall(op) ? undefined : { disposition: op.disposition, reason: op.reason, rule_id: op.rule_id };
}

function errorOf(outcome: Outcome): unknown {
  return outcome.kind === 'err' ? outcome.error : undefined;
}
