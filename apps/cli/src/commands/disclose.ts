import { InvalidArgumentError, Option, type Command } from 'commander';
import type { DiscloseFlags } from '../disclose/run.js';
import {
  examples,
  jsonOption,
  logOrMirrorOption,
  readTimeoutOption,
  receiptOption,
  receiptsOption,
  RepeatableOption,
  trustOption,
} from '../flags/options.js';

export function addDisclose(program: Command): void {
  const command = program
    .command('disclose')
    .summary('copy a hidden run, showing only some of its values')
    .description(
      "Writes the manifest's files, the receipt, and the openings of the selected calls and steps alone. The copy " +
        'verifies with the original receipt. Selectors add up, and with none it shows no value. Labels, roles and tool names always show.',
    )
    .argument('<bundle>', 'a run that was recorded with hidden values')
    .requiredOption('--out <path>', 'a new folder, which gets its receipt beside it, or a new .zip');
  addSelectors(command)
    .addOption(receiptOption())
    .addOption(receiptsOption())
    .addOption(trustOption())
    .addOption(logOrMirrorOption())
    .option('--offline', 'never ask the log for the receipt, or for the proofs of marks')
    .addOption(readTimeoutOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast disclose runs/4711 --call 3 --out refund-4711',
        'holdfast disclose runs/4711 --match ana@example.com --out for-ana.zip',
      ),
    )
    .action(async (path: string, flags: DiscloseFlags) =>
      (await import('../disclose/run.js')).disclose(path, flags),
    );
}

/** For `erase` too. */
export function addSelectors(command: Command): Command {
  const call = new RepeatableOption(
    '--call <n>',
    'this call, by the number that "holdfast show" gives it; repeatable',
  );
  return command
    .addOption(
      call.argParser((text, earlier: number[] | undefined) => [...(earlier ?? []), callNumber(text)]),
    )
    .addOption(
      new RepeatableOption('--tool <pattern>', 'each call of these tools, as in a policy; repeatable'),
    )
    .addOption(
      new RepeatableOption(
        '--match <text>',
        'the whole of each call or step that has this text, in any letter case; repeatable',
      ),
    )
    .addOption(
      new Option('--whole-word', 'leave out what has the text only as part of a longer word').conflicts(
        'partOfWord',
      ),
    )
    .option('--part-of-word', 'select that too, where the text is ambiguous');
}

function callNumber(text: string): number {
  if (/^\s*\d{1,10}\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, from 0');
}
