// The steps that Holdfast's recorder adds to a run. Bundles keep these spellings for ever.
import { BundleError } from './errors.js';
import { canonicalJson } from './json/canonical.js';
import { parseStrictJson } from './json/parse.js';
import { isJsonObject, type Json } from './json/value.js';
import type { Step } from './records.js';

export const START_ROLE = '$holdfast:start';
export const APPROVAL_ROLE = '$holdfast:approval';

/** Call number `call` was requested here. Its own step comes where it ended. */
export interface Start {
  readonly arguments: Json;
  readonly call: number;
  /** In lower case. */
  readonly tool: string;
}

/** The decision on call number `call`, taken before its tool could run. */
export interface Approval {
  readonly approved: boolean;
  readonly by: string;
  readonly call: number;
  readonly note?: string;
}

export function isRecorderStep({ role }: Step): boolean {
  return role === START_ROLE || role === APPROVAL_ROLE;
}

/** What a step with one of those roles says; undefined unless it is just as the recorder writes it. */
export function readRecorderStep(step: Step): Start | Approval | undefined {
  if (!isRecorderStep(step) || step.thought !== '' || step.is_final || step.tool_requests.length > 0)
    return undefined;
  try {
    const action = parseStrictJson(step.action);
    if (!isJsonObject(action) || typeof action.call !== 'number') return undefined;
    const { arguments: args, call, tool, approved, by, note } = action;
    let read: Start | Approval | undefined;
    if (step.role === START_ROLE) {
      if (args !== undefined && typeof tool === 'string') read = { arguments: args, call, tool };
    } else if (typeof approved === 'boolean' && typeof by === 'string') {
      read = { approved, by, call, ...(typeof note === 'string' && { note }) };
    }
    return read && canonicalJson(read) === step.action ? read : undefined;
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}
