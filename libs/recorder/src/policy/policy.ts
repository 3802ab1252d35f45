import { fileURLToPath } from 'node:url';
import { hashFile, showName, type Phantom } from '#bundle';
import { readNamedFile } from '#bundle/node';
import { RecorderError } from '../errors.js';
import { compileGlob, type Matcher } from './glob.js';
import { parseRules, type Rule } from './rules.js';
import { policyWarnings } from './warnings.js';

const MAX_POLICY_BYTES = 4 * 2 ** 20;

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

/** The warnings that this process has given, since it may start many runs under one policy. */
const warned = new Set<string>();

export function loadPolicy(path: string | URL): Policy {
  const bytes = readPolicyFile(path);
  const where = `policy ${showName(String(path))}`;
  const rules = parseRules(bytes, where);
  for (const problem of policyWarnings(rules)) {
    const warning = `${where}, ${problem}`;
    if (!warned.has(warning)) process.emitWarning(warning, { code: 'HOLDFAST_POLICY' });
    warned.add(warning);
  }
  return { digest: hashFile(bytes), rules };
}

function readPolicyFile(path: string | URL): Uint8Array {
  let problem = `${showName(String(path))} does not exist`;
  try {
    const bytes = readNamedFile(path instanceof URL ? fileURLToPath(path) : path, {
      maxBytes: MAX_POLICY_BYTES,
    });
    if (bytes) return bytes;
  } catch (error) {
    problem = (error as Error).message;
  }
  throw new RecorderError(
    'unreadable_policy',
    `cannot use the policy: ${problem}; correct the path, or name no policy to allow every call`,
  );
}

interface CompiledRule {
  readonly matches: Matcher;
  readonly counts: Matcher | undefined;
  /** How many more counted calls pass before the rule applies. This is all that is kept of the history. */
  budget: number;
  readonly refusal: Refusal | undefined;
}

/** A policy as it applies to one run. */
export class PolicyGate {
  readonly #rules: CompiledRule[];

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
