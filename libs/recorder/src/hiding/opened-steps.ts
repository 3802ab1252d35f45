// A hidden bundle's steps as they would be without hiding, for replay, drift and checking a policy.
import {
  canonicalJson,
  isCall,
  isRecorderStep,
  openText,
  openValue,
  readRecorderStep,
  type AnsweredStep,
  type Json,
  type Op,
  type RunRecords,
  type Step,
} from '#bundle';
import type { Member } from './hiding.js';

/** `at` is the call or, for a thought or an action, the step. A string member must stay a string. */
export type Replace = (stored: Json, member: Member, at: number) => Json;

export const positionOf = (member: Member, at: number): string => `${member} ${at}`;

/** Opens each commitment once, so a value that looks like one stays a value. */
export function openedSteps(
  { steps, openings }: Pick<RunRecords, 'steps' | 'openings'>,
  ifMissing: (digest: string, member: Member, at: number) => Json,
): readonly AnsweredStep[] {
  if (openings === undefined) return steps;
  return replaceMembers(steps, (stored, member, at) => {
    const isValue = member === 'arguments' || member === 'output';
    const opened = isValue ? openValue(stored, openings) : openText(stored as string, openings);
    return opened.missing === undefined ? opened.value : ifMissing(opened.missing, member, at);
  });
}

/** A copy, with each member replaced that a hidden run hides. Arguments come up to three times. */
export function replaceMembers(steps: readonly AnsweredStep[], replace: Replace): AnsweredStep[] {
  return steps.map((answered) => ({
    ...answered,
    step: inStep(answered, replace),
    ops: answered.ops.map((op) => inOp(op, replace)),
  }));
}

function inStep({ step, ops }: AnsweredStep, replace: Replace): Step {
  const text = (stored: string, member: Member, at: number): string => replace(stored, member, at) as string;
  if (!isRecorderStep(step)) {
    return {
      ...step,
      thought: text(step.thought, 'thought', step.step),
      action: text(step.action, 'action', step.step),
      tool_requests: step.tool_requests.map((request, i) => ({
        ...request,
        arguments: replace(request.arguments, 'arguments', ops[i]?.tool_call_idx ?? -1),
      })),
    };
  }
  const read = readRecorderStep(step);
  if (read === undefined) return step;
  const { call } = read;
  const replaced =
    'by' in read
      ? {
          by: text(read.by, 'by', call),
          note: read.note === undefined ? undefined : text(read.note, 'note', call),
        }
      : { arguments: replace(read.arguments, 'arguments', call) };
  return { ...step, action: canonicalJson({ ...read, ...replaced }) };
}

function inOp(op: Op, replace: Replace): Op {
  const call = op.tool_call_idx;
  const request = replace(op.request, 'arguments', call);
  if (!isCall(op)) return { ...op, request };
  const { outcome } = op;
  if (outcome.kind === 'ok')
    return { ...op, request, outcome: { ...outcome, output: replace(outcome.output, 'output', call) } };
  if (outcome.error.message === undefined) return { ...op, request };
  const message = replace(outcome.error.message, 'message', call) as string;
  return { ...op, request, outcome: { ...outcome, error: { ...outcome.error, message } } };
}
