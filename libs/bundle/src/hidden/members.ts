// Where a hidden run has commitments, and what each opens to.
import type { Json } from '../json/value.js';
import type { AnsweredStep } from '../pair-steps.js';
import { isRecorderStep, readRecorderStep, APPROVAL_ROLE } from '../recorder-steps.js';
import { isCall } from '../records.js';
import { digestInText, digestInValue, type Openings } from './commitment.js';

export interface HiddenMember {
  readonly digest: string;
  /** All but `arguments` and `output` are strings. */
  readonly member: 'thought' | 'action' | 'arguments' | 'output' | 'message' | 'by' | 'note';
  readonly step: number;
  /** Absent for a thought or an action. */
  readonly call?: number;
}

/** In the order of the chain. A call's request and start step must equal its op, so only that is listed. */
export function hiddenMembers(steps: readonly AnsweredStep[]): HiddenMember[] {
  const found: HiddenMember[] = [];
  for (const { step, ops } of steps) {
    const add = (digest: string | undefined, member: HiddenMember['member'], call?: number): void => {
      if (digest !== undefined) found.push({ digest, member, step: step.step, call });
    };
    if (!isRecorderStep(step)) {
      add(digestInText(step.thought), 'thought');
      add(digestInText(step.action), 'action');
    }
    const approval = step.role === APPROVAL_ROLE ? readRecorderStep(step) : undefined;
    if (approval && 'by' in approval) {
      add(digestInText(approval.by), 'by', approval.call);
      add(digestInText(approval.note ?? ''), 'note', approval.call);
    }
    for (const op of ops) {
      add(digestInValue(op.request), 'arguments', op.tool_call_idx);
      if (!isCall(op)) continue;
      if (op.outcome.kind === 'ok') add(digestInValue(op.outcome.output), 'output', op.tool_call_idx);
      else add(digestInText(op.outcome.error.message ?? ''), 'message', op.tool_call_idx);
    }
  }
  return found;
}

/** A member as it was before it was hidden, or the digest whose opening is gone. */
export type Opened<Value> =
  | { readonly value: Value; readonly digest?: string; readonly missing?: undefined }
  | { readonly missing: string };

/** For arguments or an output. A run that is not hidden has no `openings`. What comes out is never opened again. */
export function openValue(json: Json, openings: Openings | undefined): Opened<Json> {
  return open(json, openings && digestInValue(json), openings);
}

/** For a string member. */
export function openText(text: string, openings: Openings | undefined): Opened<string> {
  return open(text, openings && digestInText(text), openings);
}

function open<Value>(stored: Value, digest?: string, openings?: Openings): Opened<Value> {
  if (digest === undefined) return { value: stored };
  const opening = openings!.get(digest);
  return opening === undefined ? { missing: digest } : { value: opening.value as Value, digest };
}
