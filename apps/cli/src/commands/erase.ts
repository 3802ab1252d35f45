import { Option, type Command } from 'commander';
import type { EraseFlags } from '../erase/run.js';
import {
  examples,
  jsonOption,
  keyOption,
  logOption,
  receiptsOption,
  timeoutOption,
  trustOption,
} from '../flags/options.js';
import { addSelectors } from './disclose.js';

export function addErase(program: Command): void {
  const command = program
    .command('erase')
    .summary('destroy some values of hidden runs, and log that')
    .description(
      'Select with one of --call, --tool, --match and --all. ' +
        'It logs an erasure for each run, and then destroys the openings of the selected values. Receipts and marks still ' +
        'verify. It exits 0 only if nothing selected remains under the given paths; copies and backups are not reached. ' +
        'It is safe to repeat, which finishes an erase that was interrupted. The credential is --key or HOLDFAST_TOKEN.',
    )
    .argument('<path...>', 'bundles, or folders of bundles');
  addSelectors(command)
    .addOption(new Option('--all', 'every value').conflicts(['call', 'tool', 'match']))
    .requiredOption(
      '--reason <text>',
      "why, such as the request's number; it is kept for good, in plain text",
    )
    .option('--dry-run', 'say what would be erased and what would remain, and change nothing')
    .option('--unanchored', 'also erase from runs that were never logged, with no seal for their erasures')
    .addOption(receiptsOption())
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(keyOption())
    .addOption(timeoutOption(30))
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        "holdfast erase runs --match ana@example.com --reason 'request 112' --dry-run",
        "holdfast erase runs/4711 --call 3 --reason 'a password was recorded'",
        "holdfast erase runs/2019 --all --reason 'end of retention'",
      ),
    )
    .action(async (paths: string[], flags: EraseFlags) =>
      (await import('../erase/run.js')).erase(paths, flags),
    );
}
