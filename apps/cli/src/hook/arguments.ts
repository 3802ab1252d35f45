// `holdfast hook` as an agent runs it reads its few flags itself, since wrong use must come out in the agent's protocol,
// and since commander would add 3 ms.
import type { AgentName, Destination } from '#hooks';
import { CliError } from '../output/failure.js';
import { answerEvent, answerWrongUse } from './answer.js';
import { agentNamed, checkFlags, requireAgent, type HookFlags } from './flags.js';

/** As in commands/hook.ts. */
const FLAGS = new Map([
  ['--out', 'out'],
  ['--collector', 'collector'],
  ['--policy', 'policy'],
  ['--run-prefix', 'runPrefix'],
  ['--log', 'log'],
  ['--trust', 'trust'],
  ['--key', 'key'],
]);

/** The launcher chooses the program by `--collector`, so each gets only its own kind of flags. */
export function runHook<Flags extends HookFlags>(
  destinationOf: (agent: AgentName, flags: Flags) => Destination,
): void {
  const args = process.argv.slice(3);
  try {
    const { words, flags: given } = parse([...args]);
    if (words.length !== 1) refuse('name one agent, and put quotes around a path that has spaces');
    const [agent, flags] = [requireAgent(words[0]!), checkFlags(given) as Flags];
    void answerEvent(agent, flags, () => destinationOf(agent, flags));
  } catch (error) {
    void answerWrongUse(args.map(agentNamed).find(Boolean), args, error);
  }
}

function parse(rest: string[]): { words: string[]; flags: Record<string, unknown> } {
  const words: string[] = [];
  const flags: Record<string, unknown> = {};
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, flag, attached] = /^(-[^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (flag === undefined) {
      words.push(word);
      continue;
    }
    if (flag === '--hide') {
      flags.hide = attached === undefined || refuse('--hide takes no value');
      continue;
    }
    const name = FLAGS.get(flag) ?? refuse(`unknown option '${flag}'`);
    const value = attached ?? rest.shift() ?? '';
    if (value.trim() === '' || /^--[a-z]/.test(value)) refuse(`${flag} has no value`);
    if (name !== 'trust' && name in flags) refuse(`${flag} is given twice`);
    flags[name] = name === 'trust' ? [flags.trust ?? [], value].flat() : value;
  }
  return { words, flags };
}

function refuse(cause: string): never {
  throw new CliError('usage', `${cause}; see "holdfast hook --help"`);
}
