import { parse, TomlError } from 'smol-toml';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';

const VERDICTS = ['allow', 'block', 'phantom'] as const;
const RULE_KEYS = ['id', 'tool_pattern', 'verdict', 'reason', 'history_tool_pattern', 'history_max_calls'];
const STRAY_CHARACTER = /^\s|\s$|[\p{Cc}\u00ad\u200b\u200e\u200f\u2060\ufeff]/u;

export interface Rule {
  readonly id: string;
  readonly toolPattern: string;
  readonly verdict: (typeof VERDICTS)[number];
  readonly reason: string;
  /** The rule applies only once `maxCalls` earlier calls have matched `toolPattern`. */
  readonly history?: { readonly toolPattern: string; readonly maxCalls: number };
  /** It has one history key without the other. As in Cogitator, that one has no effect. */
  readonly hasIncompleteBudget?: boolean;
}

type Table = Record<string, unknown>;

/** `where` names the file in messages. */
export function parseRules(bytes: Uint8Array, where: string): Rule[] {
  const table = parseToml(bytes, where);
  refuseOtherKeys(table, ['schema_version', 'rules'], where);
  const { schema_version: version, rules = [] } = table;
  if (version !== 1n) refuse(where, 'it must say schema_version = 1, above the first rule');
  if (!Array.isArray(rules)) refuse(where, 'begin each rule with [[rules]], in double brackets');
  return rules.map((rule: unknown, i) => readRule(rule, `${where}, rule ${i + 1}`));
}

function parseToml(bytes: Uint8Array, where: string): Table {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    refuse(where, 'it is not valid UTF-8; save it in that encoding');
  }
  try {
    // A reason of several lines enters the root, and must not depend on the file's line ends.
    return parse(text.replaceAll('\r\n', '\n'), { integersAsBigInt: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    refuse(`${where}, line ${error.line}, column ${error.column}`, error.message.split('\n', 1)[0]!);
  }
}

function readRule(value: unknown, numbered: string): Rule {
  if (typeof value !== 'object' || Array.isArray(value)) refuse(numbered, 'begin each rule with [[rules]]');
  const table = value as Table;
  const where = typeof table.id === 'string' ? `${numbered} (${quote(table.id)})` : numbered;
  refuseOtherKeys(table, RULE_KEYS, where);

  const text = (key: string): string => {
    const found = table[key];
    if (found === undefined) refuse(where, `${key} is missing`);
    if (typeof found !== 'string' || !found.isWellFormed()) refuse(where, `${key} must be text in quotes`);
    return found;
  };
  const pattern = (key: string): string => {
    const found = text(key);
    // Trimming it would give one digest two meanings, since Cogitator matches it as it is.
    if (STRAY_CHARACTER.test(found)) {
      refuse(
        where,
        `${key} ${quote(found)} has a stray space or invisible character, and would miss its tool; remove that`,
      );
    }
    return found;
  };
  const id = text('id');
  const toolPattern = pattern('tool_pattern');
  const spelled = text('verdict');
  const verdict = VERDICTS.find((known) => known === spelled.trim().toLowerCase());
  if (!verdict) refuse(where, `verdict is ${quote(spelled)}, but must be "allow", "block" or "phantom"`);
  const rule = { id, toolPattern, verdict, reason: text('reason') };

  const counted = table.history_tool_pattern === undefined ? undefined : pattern('history_tool_pattern');
  const limit = table.history_max_calls;
  if (limit !== undefined && (typeof limit !== 'bigint' || limit < 0n)) {
    refuse(where, 'history_max_calls must be a whole number, 0 or more, without quotes');
  }
  if (counted === undefined && limit === undefined) return rule;
  if (counted === undefined || limit === undefined) return { ...rule, hasIncompleteBudget: true };
  return { ...rule, history: { toolPattern: counted, maxCalls: Number(limit) } };
}

function refuseOtherKeys(table: Table, known: readonly string[], where: string): void {
  const other = Object.keys(table).find((key) => !known.includes(key));
  if (other !== undefined) refuse(where, `${quote(other)} is not a key; the keys are ${known.join(', ')}`);
}

function refuse(where: string, problem: string): never {
  throw new RecorderError('invalid_policy', `${where}: ${problem}`);
}
