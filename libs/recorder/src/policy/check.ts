// Judges a recorded run's calls again, and compares that with what the recording says was done with them.
import { inspectBundle, isCall, isDrop, matchRecorderSteps, skipped, type Approval, type Op } from '#bundle';
import { folderFiles } from '#bundle/node';
import { NO_RESULT } from '../calls/tool-answer.js';
import { plainErasureIn } from '../erasure/erasure-bundle.js';
import { openedSteps } from '../hiding/opened-steps.js';
import { SECRET_MARKER } from '../values/secrets.js';
import { HIDDEN_MEMBER } from './condition.js';
import { BY_DEFAULT, PolicyGate, wasLeftUndecided, type Ruling } from './gate.js';
import type { Policy } from './policy.js';

/** What a recording says became of a call. */
export type Treatment =
  /** With no approval. */
  | 'ran'
  | 'approved'
  | 'denied'
  /** Denied, and it ran all the same. */
  | 'overridden'
  /** By the run's policy. */
  | 'blocked'
  | 'phantom'
  /** Blocked, but not by the run's policy: its mark was missing, say. */
  | 'stopped'
  /** Open when the run's process ended, or never reported on, with no approval. Its tool may or may not have started. */
  | 'interrupted';

export interface CheckedCall {
  readonly call: number;
  readonly step: number;
  readonly tool: string;
  readonly recorded: { readonly treatment: Treatment; readonly ruleId?: string };
  /** Absent where it depends on what is withheld. */
  readonly judged?: Ruling | { readonly verdict: 'allow' };
}

export interface PolicyCheck {
  readonly root: string;
  /** The one that the run recorded, if it had a policy. */
  readonly policyDigest?: string;
  readonly samePolicy: boolean;
  readonly calls: number;
  readonly differences: readonly CheckedCall[];
  /** The calls of which the bundle holds too little to tell. */
  readonly undecided: readonly CheckedCall[];
}

/** Gives the most severe finding instead, for a bundle that fails its own checks. An erasure is no agent's run. */
export async function checkPolicy(
  policy: Policy,
  path: string,
): Promise<PolicyCheck | { problem: string } | { isErasure: true }> {
  const bundle = await inspectBundle(folderFiles(path), { records: true });
  const { intact, findings, root, policyDigest, recovered, records } = bundle;
  if (!intact) return { problem: findings[0]!.message };
  if (plainErasureIn(bundle)) return { isErasure: true };

  const samePolicy = policyDigest === policy.digest;
  const lacksMessage = new Set<number>();
  const steps = openedSteps(records!, (_, member, call) => {
    if (member === 'message') lacksMessage.add(call);
    return member === 'arguments' ? skipped('size') : '';
  });
  const { started } = matchRecorderSteps(steps);
  // The history is in the order in which calls started, which is not the chain's.
  const ops = steps.flatMap((step) => step.ops).sort((a, b) => a.tool_call_idx - b.tool_call_idx);
  const gate = new PolicyGate(policy);
  const differences: CheckedCall[] = [];
  const undecided: CheckedCall[] = [];
  const hasConditions = policy.rules.some(({ condition }) => condition);
  let isHistoryKnown = true;
  for (const op of ops) {
    const { tool_call_idx: call, step } = op;
    const tool = op.tool_name.toLowerCase();
    const treatment = treatmentOf(op, started.get(call)?.approval?.decision, recovered === true);
    const recorded = { treatment, ruleId: isCall(op) ? undefined : op.rule_id };
    const { ruling, needsWithheld } = gate.judge({ tool, args: () => op.request, isRecorded: true });
    const isNameKnown = !tool.includes(SECRET_MARKER);
    const hadHiddenMember = hasConditions && !isCall(op) && op.reason.endsWith(HIDDEN_MEMBER);
    // Only its message tells a call that nobody reported on from one whose tool ran, which may have been refused.
    const mayBeUnreported = isDrop(op) && lacksMessage.has(call) && !agree(ruling, recorded, samePolicy, op);
    if (needsWithheld || hadHiddenMember || mayBeUnreported || !isNameKnown || !isHistoryKnown) {
      undecided.push({ call, step, tool, recorded });
    } else if (!agree(ruling, recorded, samePolicy, op)) {
      const judged = ruling ?? { verdict: 'allow' };
      (treatment === 'interrupted' ? undecided : differences).push({ call, step, tool, recorded, judged });
    }
    if (!isNameKnown && policy.rules.some(({ history }) => history)) isHistoryKnown = false;
  }
  return { root, policyDigest, samePolicy, calls: ops.length, differences, undecided };
}

function treatmentOf(op: Op, approval: Approval | undefined, isRecovered: boolean): Treatment {
  if (approval?.approved) return 'approved';
  // In a run that ended by itself, any other drop is what a tool that ran has thrown.
  const isUnreported = isCall(op) && op.outcome.kind === 'err' && op.outcome.error.message === NO_RESULT;
  if (isCall(op) && !(isDrop(op) && (isRecovered || isUnreported))) return approval ? 'overridden' : 'ran';
  if (approval) return 'denied';
  if (isCall(op)) return 'interrupted';
  const isByPolicy =
    op.disposition === 'phantom' || op.rule_id !== undefined || op.reason === BY_DEFAULT.reason;
  return isByPolicy ? op.disposition : 'stopped';
}

/** A call is stopped only once the policy has let it through, or has asked about it. */
const AGREEING: Readonly<Record<Ruling['verdict'] | 'allow', readonly Treatment[]>> = {
  allow: ['ran', 'stopped', 'interrupted'],
  ask: ['approved', 'denied', 'blocked', 'stopped'],
  block: ['blocked'],
  phantom: ['phantom'],
};

function agree(
  ruling: Ruling | undefined,
  recorded: CheckedCall['recorded'],
  samePolicy: boolean,
  op: Op,
): boolean {
  if (!AGREEING[ruling?.verdict ?? 'allow'].includes(recorded.treatment)) return false;
  const hasDecision = recorded.treatment === 'approved' || recorded.treatment === 'denied';
  // Another policy may have refused the call outright, or allowed it.
  if (ruling?.verdict === 'ask' && !hasDecision && !samePolicy) return wasLeftUndecided(op);
  // Another policy may call its rules what it likes. The run's own must have refused by the same rule.
  const wasRefused = recorded.treatment === 'blocked' || recorded.treatment === 'phantom';
  return !samePolicy || !wasRefused || recorded.ruleId === ruling?.ruleId;
}
