import { compileGlob } from '#bundle';
import { quote } from '#tlog';
import type { Rule } from './rules.js';

/** What means something in a shell's glob, a regular expression or a list. */
const FOREIGN_SYNTAX = /[?[\]{}()|,\\^$!]/;

/**
 * Rules that are valid, but most likely let through what their author meant to refuse. They keep Cogitator's
 * meaning, so each is a warning and not an error.
 */
export function* policyWarnings(rules: readonly Rule[]): Generator<string> {
  const allowances: { id: string; covers: (pattern: string) => boolean }[] = [];
  for (const [i, { id, toolPattern, when, verdict, history, hasIncompleteBudget }] of rules.entries()) {
    const where = `rule ${i + 1} (${quote(id)})`;
    if (hasIncompleteBudget) {
      yield `${where} applies from the first call: a budget needs both history_tool_pattern and history_max_calls`;
    }
    for (const pattern of new Set([toolPattern, history?.toolPattern ?? toolPattern])) {
      const problem = problemOfPattern(pattern);
      if (problem) yield `${where}: ${quote(pattern)} ${problem}`;
    }
    if (verdict === 'allow') {
      if (history?.maxCalls || when !== undefined) continue;
      allowances.push({ id, covers: coverage(toolPattern) });
    } else {
      const lower = toolPattern.toLowerCase();
      const earlier = allowances.find(({ covers }) => covers(lower));
      if (earlier)
        yield `${where} never applies, since ${quote(earlier.id)} allows its tools first; move it up`;
    }
  }
}

function problemOfPattern(pattern: string): string | undefined {
  if (pattern === '') return 'matches no tool that has a name; "**" matches every tool';
  if (pattern === '*') return 'misses every name with a dot; "**" matches every tool';
  if (pattern === '.*') return 'matches only names that begin with a dot; "**" matches every tool';
  const foreign = FOREIGN_SYNTAX.exec(pattern)?.[0];
  return (
    foreign &&
    `matches only names with a literal ${quote(foreign)}; the wildcards are * and **, one pattern a rule`
  );
}

/** True only where every name that a lowercased pattern matches is matched by `wide` too. It misses some such pairs. */
function coverage(wide: string): (pattern: string) => boolean {
  const lower = wide.toLowerCase();
  const prefix = /^([^*]*)\*{2,}$/.exec(lower)?.[1];
  if (prefix !== undefined) return (pattern) => pattern.startsWith(prefix);
  // Read as a name, a lone * is a character that only a wildcard can match.
  const matches = compileGlob(wide);
  return (pattern) => pattern === lower || (!pattern.includes('**') && matches(pattern));
}
