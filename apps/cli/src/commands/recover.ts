import type { Command } from 'commander';
import { examples, jsonOption, logOption, trustOption } from '../flags/options.js';
import type { RecoverFlags } from '../recover/run.js';

export function addRecover(program: Command): void {
  program
    .command('recover')
    .summary("turn a killed run's journal into a bundle")
    .description(
      'Writes the bundle of a run that was never sealed, with its open calls as dropped, and compares it with the ' +
        "run's marks in the log. It needs no credential, sends the log nothing, and is safe to repeat.",
    )
    .argument('<dir>', "the run's folder, with its journal.jsonl")
    .option('--recorder <name>', 'whose marks to check (default: what the journal says)')
    .option('--run <name>', "which run's marks to check (default: what the journal says)")
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast recover runs/4711',
        'holdfast recover runs/4711 --recorder ci-prod --run deploy/4711',
      ),
    )
    .action(async (folder: string, flags: RecoverFlags) =>
      (await import('../recover/run.js')).recover(folder, flags),
    );
}
