import { readFileSync } from 'node:fs';
import type { Phantom } from '#bundle';
import { sha256, toHex } from '#tlog';
import { RecorderError } from '../errors.js';
import { compileGlob, type Matcher } from './glob.js';
import { parseRules, type Rule } from './rules.js';

export interface Policy {
  /** The hex SHA-256 of the file's exact bytes. */
  readonly digest: string;
  readonly rules: readonly Rule[];
}

export interface Refusal {
  readonly disposition: Phantom['disposition'];
  readonly ruleId: string;
  readonly reason: string;
}

export function loadPolicy(path: string | URL): Policy {
  const place = `policy ${String(path)}`;
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem = code === 'ENOENT' ? 'does not exist' : `cannot be read (${message})`;
    throw new RecorderError(
      'unreadable_policy',
      `${place} ${problem}; correct the path, or name no policy to allow every call`,
      { cause },
    );
  }
  return { digest: toHex(sha256(bytes)), rules: parseRules(bytes, place) };
}

interface ArmedRule {
  readonly matches: Matcher;
  readonly counts: Matcher | undefined;
  /** How many more counted calls pass before the rule applies. This is all that is kept of the history. */
  budget: number;
  readonly refusal: Refusal | undefined;
}

/** A policy as it applies to one run. */
export class PolicyGate {
  readonly #rules: ArmedRule[];

  constructor(policy: Policy | undefined) {
    this.#rules = (policy?.rules ?? []).map(({ id, toolPattern, verdict, reason, history }) => ({
      matches: compileGlob(toolPattern),
      counts: history && compileGlob(history.toolPattern),
      budget: history?.maxCalls ?? 0,
      refusal:
        verdict === 'allow'
          ? undefined
          : { disposition: verdict === 'block' ? 'blocked' : 'phantom', ruleId: id, reason },
    }));
  }

  /** Undefined allows the call. Allowed or not, the call joins the history. `name` is lowercased already. */
  decide(name: string): Refusal | undefined {
    const decisive = this.#rules.find((rule) => rule.budget === 0 && rule.matches(name));
    for (const rule of this.#rules) if (rule.budget > 0 && rule.counts?.(name)) rule.budget--;
    return decisive?.refusal;
  }
}
