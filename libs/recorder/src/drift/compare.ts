import { canonicalJson, equalJson, type Call, type Op, type Phantom, type Transcript } from '#bundle';

type Scalar = string | number | null;

/** One member of `issues` in drift_report.json. `index` is a position in `entries` or `phantom_entries`. */
export type DriftIssue = { type: string; index?: number; expected?: Scalar; actual?: Scalar };

/** Cogitator's comparison, in its order. The modes are expected to differ, and the trace is not looked at. */
export function compareTranscripts(old: Transcript, next: Transcript): DriftIssue[] {
  const [oldPhantoms, nextPhantoms] = [old.phantom_entries ?? [], next.phantom_entries ?? []];
  return [
    ...mismatch('transcript_schema', old.schema_version, next.schema_version),
    ...mismatch('transcript_length', old.entries.length, next.entries.length),
    ...mismatch('policy_digest', old.policy_digest || null, next.policy_digest || null),
    ...pairwise(old.entries, next.entries, compareCalls),
    ...mismatch('phantom_length', oldPhantoms.length, nextPhantoms.length),
    ...pairwise(oldPhantoms, nextPhantoms, comparePhantoms),
  ];
}

function compareCalls(old: Call, next: Call, index: number): DriftIssue[] {
  return [
    ...mismatch('tool_step', old.step, next.step, { index }),
    ...mismatch('tool_call_index', old.tool_call_idx, next.tool_call_idx, { index }),
    ...unless(sameRequest(old, next), 'tool_request', index),
    ...unless(sameRecord(old.outcome, next.outcome), 'tool_outcome', index),
    ...unless(sameRecord(old.fault, next.fault), 'tool_fault', index),
  ];
}

function comparePhantoms(old: Phantom, next: Phantom, index: number): DriftIssue[] {
  return [
    ...mismatch('phantom_step', old.step, next.step, { index }),
    ...mismatch('phantom_tool_call_index', old.tool_call_idx, next.tool_call_idx, { index }),
    ...unless(sameRequest(old, next), 'phantom_request', index),
    ...mismatch('phantom_disposition', old.disposition, next.disposition, { index }),
    ...mismatch('phantom_rule', old.rule_id ?? null, next.rule_id ?? null, { index }),
    ...unless(old.reason === next.reason, 'phantom_reason', index),
  ];
}

function pairwise<T>(
  old: readonly T[],
  next: readonly T[],
  compare: (old: T, next: T, index: number) => DriftIssue[],
): DriftIssue[] {
  return old.slice(0, next.length).flatMap((op, index) => compare(op, next[index]!, index));
}

function mismatch(subject: string, expected: Scalar, actual: Scalar, at?: { index: number }): DriftIssue[] {
  return expected === actual ? [] : [{ type: `${subject}_mismatch`, ...at, expected, actual }];
}

function unless(same: boolean, subject: string, index: number): DriftIssue[] {
  return same ? [] : [{ type: `${subject}_mismatch`, index }];
}

function sameRequest(old: Op, next: Op): boolean {
  return old.tool_name === next.tool_name && equalJson(old.request, next.request);
}

// In their stored form, where a member that is undefined is no member.
function sameRecord(old: object | undefined, next: object | undefined): boolean {
  return old === next || canonicalJson(old ?? null) === canonicalJson(next ?? null);
}
