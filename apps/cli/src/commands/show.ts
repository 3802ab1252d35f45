import { InvalidArgumentError, Option, type Command } from 'commander';
import { examples, jsonOption, readTimeoutOption, RepeatableOption } from '../flags/options.js';
import type { ShowFlags } from '../show/run.js';
import { addVerdictOptions } from './verify.js';

export function addShow(program: Command): void {
  const command = program
    .command('show')
    .summary('print what the agent did, or search a folder of runs')
    .description(
      "Verifies each bundle, and prints its calls and steps under the verdict. The exit status is the verdict's, " +
        'whatever is found. With no trust file it says NOT CHECKED, and checks the bundle only against itself.',
    )
    .argument('<paths...>', 'bundles, folders of bundles, or zips')
    .optionsGroup('Searching, where each flag narrows the others:')
    .addOption(repeated('--call <n>', 'the call of this number, from 0', parseCall))
    .addOption(new RepeatableOption('--tool <pattern>', 'calls of such a tool, as in a policy'))
    .addOption(new RepeatableOption('--match <text>', 'calls and steps with this text, in any case'))
    .option('--whole-word', 'not where that text is only part of a longer word')
    .option('--refused', 'calls that were blocked, or made phantoms')
    .addOption(repeated('--label <name=value>', 'runs with this label', parseLabel));
  addVerdictOptions(command)
    .optionsGroup('Options:')
    .addOption(readTimeoutOption())
    .option('--full', 'cut no value short on a terminal')
    .addOption(jsonOption())
    .addOption(new Option('--csv', 'print a table for a spreadsheet').conflicts('json'))
    .addHelpText(
      'after',
      examples(
        'holdfast show runs/4711',
        'holdfast show runs --tool "payments.*" --match anna@example.com',
        'holdfast show evidence.zip --label ticket=4711 --csv > calls.csv',
      ),
    )
    .action(async (paths: string[], flags: ShowFlags) => (await import('../show/run.js')).show(paths, flags));
}

function repeated<T>(flags: string, description: string, parse: (value: string) => T): Option {
  return new RepeatableOption(flags, description).argParser((value, earlier: T[] | undefined) => [
    ...(earlier ?? []),
    parse(value),
  ]);
}

function parseCall(value: string): number {
  if (/^\d{1,10}$/.test(value.trim())) return Number(value);
  throw new InvalidArgumentError("It must be one call's number; repeat the flag for several");
}

function parseLabel(value: string): [string, string] {
  const at = value.indexOf('=');
  if (at > 0) return [value.slice(0, at), value.slice(at + 1)];
  throw new InvalidArgumentError('It must be a name and a value, as in ticket=4711');
}
