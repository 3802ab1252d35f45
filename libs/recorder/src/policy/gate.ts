import { compileGlob, isCall, type Json, type Matcher, type Op } from '#bundle';
import type { Condition, JudgedCall } from './condition.js';
import type { Policy } from './policy.js';

/** Why a call may not simply run. */
export interface Ruling {
  readonly verdict: 'block' | 'phantom' | 'ask';
  /** Absent where the policy blocks by default. */
  readonly ruleId?: string;
  readonly reason: string;
}

export interface Judgement {
  /** Absent if the call is allowed. */
  readonly ruling?: Ruling;
  /** The ruling blocks for want of a value that the stored form leaves out. */
  readonly needsWithheld?: boolean;
}

/** Bundles keep this reason, which tells such a call from one that was blocked for no fault of its own. */
export const BY_DEFAULT: Ruling = {
  verdict: 'block',
  reason: 'no rule allows this call, and the policy blocks by default',
};

/** Why an `ask` got no decision. Bundles keep these, in brackets after the rule's reason. */
export const NO_DECISION = {
  noApprover: 'there is no approver',
  failed: 'the approver failed',
  invalid: 'the approver did not give {approved, by}',
  sealed: 'the run was sealed while the call waited',
};

export const DENIED = 'approval was denied';

export function wasLeftUndecided(op: Op): boolean {
  return !isCall(op) && Object.values(NO_DECISION).some((cause) => op.reason.endsWith(` (${cause})`));
}

interface CompiledRule {
  readonly id: string;
  readonly matches: Matcher;
  readonly condition: Condition | undefined;
  readonly counts: Matcher | undefined;
  /** How many more counted calls pass before the rule applies. This is all that is kept of the history. */
  budget: number;
  readonly judgement: Judgement;
}

/** A policy as it applies to one run. Names are lowercased already. */
export class PolicyGate {
  readonly #rules: CompiledRule[];
  readonly #otherwise: Judgement;

  constructor(policy: Policy | undefined) {
    this.#otherwise = policy?.default === 'block' ? { ruling: BY_DEFAULT } : {};
    this.#rules = (policy?.rules ?? []).map(({ id, toolPattern, condition, verdict, reason, history }) => ({
      id,
      matches: compileGlob(toolPattern),
      condition,
      counts: history && compileGlob(history.toolPattern),
      budget: history?.maxCalls ?? 0,
      judgement: verdict === 'allow' ? {} : { ruling: { verdict, ruleId: id, reason } },
    }));
  }

  /**
   * Undefined allows the call. Allowed or not, the call joins the history. `args` gives the stored form of the real
   * arguments, and is called only if a condition is consulted.
   */
  decide(name: string, args: () => Json): Ruling | undefined {
    return this.judge({ tool: name, args, isRecorded: false }).ruling;
  }

  /** As `decide`, but also for a call that was read from a bundle. */
  judge(call: JudgedCall): Judgement {
    const judgement = this.#firstThatApplies(call);
    this.count(call.tool);
    return judgement;
  }

  /** Whether a call of this tool could be one to ask about. It leaves the history as it is. */
  mayAsk(name: string): boolean {
    return this.#rules.some(({ judgement, matches }) => judgement.ruling?.verdict === 'ask' && matches(name));
  }

  /** Adds a call to the history without judging it. */
  count(name: string): void {
    for (const rule of this.#rules) if (rule.budget > 0 && rule.counts?.(name)) rule.budget--;
  }

  /** All that is kept of the history, by rule. */
  get budgets(): number[] {
    return this.#rules.map(({ budget }) => budget);
  }

  set budgets(budgets: readonly number[]) {
    for (const [i, rule] of this.#rules.entries()) rule.budget = budgets[i]!;
  }

  #firstThatApplies(call: JudgedCall): Judgement {
    for (const { id, budget, matches, condition, judgement } of this.#rules) {
      if (budget > 0 || !matches(call.tool)) continue;
      const answer = condition?.(call) ?? true;
      if (answer === false) continue;
      if (answer === true) return judgement;
      const reason = `the rule's condition failed: ${answer.cause}`;
      return { ruling: { verdict: 'block', ruleId: id, reason }, needsWithheld: answer.needsWithheld };
    }
    return this.#otherwise;
  }
}
