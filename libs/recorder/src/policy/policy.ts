import { fileURLToPath } from 'node:url';
import { hashFile, showName } from '#bundle';
import { readNamedFile } from '#bundle/node';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';
import { ConditionError, type Condition } from './condition.js';
import { parseRules, refuse, type Rule, type RuleSet } from './rules.js';
import { policyWarnings } from './warnings.js';

const MAX_POLICY_BYTES = 4 * 2 ** 20;

export interface Policy extends RuleSet {
  /** The hex SHA-256 of the file's exact bytes. */
  readonly digest: string;
  readonly rules: readonly (Rule & { readonly condition?: Condition })[];
}

/** The warnings that this process has given, since it may start many runs under one policy. */
const warned = new Set<string>();

/** For a run: likely mistakes become Node's warnings. */
export async function loadPolicy(path: string | URL): Promise<Policy> {
  const { policy, warnings } = await readPolicy(path);
  for (const warning of warnings) {
    if (!warned.has(warning)) process.emitWarning(warning, { code: 'HOLDFAST_POLICY' });
    warned.add(warning);
  }
  return policy;
}

export async function readPolicy(path: string | URL): Promise<{ policy: Policy; warnings: string[] }> {
  const bytes = readPolicyFile(path);
  const where = `policy ${showName(String(path))}`;
  const ruleSet = parseRules(bytes, where);
  const rules = await withConditions(ruleSet.rules, where);
  return {
    policy: { ...ruleSet, digest: hashFile(bytes), rules },
    warnings: Array.from(policyWarnings(rules), (problem) => `${where}, ${problem}`),
  };
}

async function withConditions(rules: readonly Rule[], where: string): Promise<Policy['rules']> {
  if (rules.every(({ when }) => when === undefined)) return rules;
  const { compileCondition } = await import('./cel/compile.js');
  return rules.map((rule, i) => {
    if (rule.when === undefined) return rule;
    try {
      return { ...rule, condition: compileCondition(rule.when) };
    } catch (error) {
      if (!(error instanceof ConditionError)) throw error;
      refuse(
        `${where}, rule ${i + 1} (${quote(rule.id)}), ${placeIn(rule.when, error.offset)}`,
        error.message,
      );
    }
  });
}

function placeIn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  const column = `column ${lines.at(-1)!.length + 1} of when`;
  return text.trimEnd().includes('\n') ? `line ${lines.length}, ${column}` : column;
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
