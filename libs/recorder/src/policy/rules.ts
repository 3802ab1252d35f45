import { parse, TomlError } from 'smol-toml';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';

const RULE_KEYS = ['id', 'tool_pattern', 'verdict', 'reason', 'history_tool_pattern', 'history_max_calls'];
/** Version 1 is exactly Cogitator's. */
const VERSION_1 = {
  keys: ['schema_version', 'rules'],
  ruleKeys: RULE_KEYS,
  verdicts: ['allow', 'block', 'phantom'],
} as const;
const VERSION_2 = {
  keys: [...VERSION_1.keys, 'default'],
  ruleKeys: [...RULE_KEYS, 'when'],
  verdicts: [...VERSION_1.verdicts, 'ask'],
} as const;
const NEEDS_VERSION_2 = 'needs schema_version = 2, with default = "allow" or "block" below it';
const STRAY_CHARACTER = /^\s|\s$|[\p{Cc}\u00ad\u200b\u200e\u200f\u2060\ufeff]/u;

export interface Rule {
  readonly id: string;
  readonly toolPattern: string;
  /** In CEL. */
  readonly when?: string;
  readonly verdict: (typeof VERSION_2.verdicts)[number];
  readonly reason: string;
  /** The rule applies only once `maxCalls` earlier calls have matched `toolPattern`. */
  readonly history?: { readonly toolPattern: string; readonly maxCalls: number };
  /** It has one history key without the other. As in Cogitator, that one has no effect. */
  readonly hasIncompleteBudget?: boolean;
}

export interface RuleSet {
  readonly version: 1 | 2;
  /** The verdict on a call to which no rule applies. */
  readonly default: 'allow' | 'block';
  readonly rules: readonly Rule[];
}

type Schema = typeof VERSION_1 | typeof VERSION_2;
type Table = Record<string, unknown>;

/** `where` names the file in messages. */
export function parseRules(bytes: Uint8Array, where: string): RuleSet {
  const table = parseToml(bytes, where);
  const { schema_version: version, rules = [] } = table;
  const schema = version === 1n ? VERSION_1 : VERSION_2;
  refuseOtherKeys(table, schema.keys, VERSION_2.keys, where);
  if (version !== 1n && version !== 2n)
    refuse(where, 'it must say schema_version = 1 or 2, without quotes, above the first rule');
  if (!Array.isArray(rules)) refuse(where, 'begin each rule with [[rules]], in double brackets');
  const otherwise = version === 1n ? 'allow' : wordIn(table.default);
  if (otherwise !== 'allow' && otherwise !== 'block')
    refuse(where, 'it must say default = "allow" or default = "block", above the first rule');
  return {
    version: version === 1n ? 1 : 2,
    default: otherwise,
    rules: rules.map((rule: unknown, i) => readRule(rule, schema, `${where}, rule ${i + 1}`)),
  };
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
    const found = text.replaceAll('\r\n', '\n').split('\n')[error.line - 1]?.[error.column - 1] ?? ' ';
    const code = found.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
    const hint = /[\t -~]/.test(found) ? '' : `; retype the character there, which is U+${code}`;
    refuse(`${where}, line ${error.line}, column ${error.column}`, error.message.split('\n', 1)[0]! + hint);
  }
}

function readRule(value: unknown, schema: Schema, numbered: string): Rule {
  if (typeof value !== 'object' || Array.isArray(value)) refuse(numbered, 'begin each rule with [[rules]]');
  const table = value as Table;
  const where = typeof table.id === 'string' ? `${numbered} (${quote(table.id)})` : numbered;
  refuseOtherKeys(table, schema.ruleKeys, VERSION_2.ruleKeys, where);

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
  const verdict = schema.verdicts.find((known) => known === wordIn(spelled));
  if (!verdict && wordIn(spelled) === 'ask') refuse(where, `the verdict "ask" ${NEEDS_VERSION_2}`);
  if (!verdict)
    refuse(where, `verdict is ${quote(spelled)}, but must be one of ${schema.verdicts.join(', ')}`);
  const when = table.when === undefined ? undefined : text('when');
  const rule = { id, toolPattern, when, verdict, reason: text('reason') };

  const counted = table.history_tool_pattern === undefined ? undefined : pattern('history_tool_pattern');
  const limit = table.history_max_calls;
  if (limit !== undefined && (typeof limit !== 'bigint' || limit < 0n)) {
    refuse(where, 'history_max_calls must be a whole number, 0 or more, without quotes');
  }
  if (counted === undefined && limit === undefined) return rule;
  if (counted === undefined || limit === undefined) return { ...rule, hasIncompleteBudget: true };
  return { ...rule, history: { toolPattern: counted, maxCalls: Number(limit) } };
}

const wordIn = (value: unknown): unknown => (typeof value === 'string' ? value.trim().toLowerCase() : value);

function refuseOtherKeys(
  table: Table,
  known: readonly string[],
  inVersion2: readonly string[],
  where: string,
): void {
  const other = Object.keys(table).find((key) => !known.includes(key));
  if (other === undefined) return;
  if (inVersion2.includes(other)) refuse(where, `${quote(other)} ${NEEDS_VERSION_2}`);
  refuse(where, `${quote(other)} is not a key; the keys are ${known.join(', ')}`);
}

export function refuse(where: string, problem: string): never {
  throw new RecorderError('invalid_policy', `${where}: ${problem}`);
}
