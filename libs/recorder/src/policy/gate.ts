import type { Json } from '#bundle';
import { compileGlob, type Matcher } from './glob.js';
import type { Policy } from './policy.js';

/** Why a call may not simply run. */
export interface Ruling {
  readonly verdict: 'block' | 'phantom' | 'ask';
  readonly ruleId?: string;
  readonly reason: string;
}

interface CompiledRule {
  readonly matches: Matcher;
  readonly counts: Matcher | undefined;
  /** How many more counted calls pass before the rule applies. This is all that is kept of the history. */
  budget: number;
  readonly ruling: Ruling | undefined;
}

/** A policy as it applies to one run. Names are lowercased already. */
export class PolicyGate {
  readonly #rules: CompiledRule[];

  constructor(policy: Policy | undefined) {
    this.#rules = (policy?.rules ?? []).map(({ id, toolPattern, verdict, reason, history }) => ({
      matches: compileGlob(toolPattern),
      counts: history && compileGlob(history.toolPattern),
      budget: history?.maxCalls ?? 0,
      ruling: verdict === 'allow' ? undefined : { verdict, ruleId: id, reason },
    }));
  }

  /** Undefined allows the call. Allowed or not, the call joins the history. */
  decide(name: string, _args: () => Json): Ruling | undefined {
    const decisive = this.#rules.find((rule) => rule.budget === 0 && rule.matches(name));
    this.count(name);
    return decisive?.ruling;
  }

  /** Adds a call to the history without judging it. */
  count(name: string): void {
    for (const rule of this.#rules) if (rule.budget > 0 && rule.counts?.(name)) rule.budget--;
  }
}
