import type { Command } from 'commander';
import { examples, jsonOption } from '../flags/options.js';
import type { OutputOptions } from '../output/print.js';

export function addDrift(program: Command): void {
  program
    .command('drift')
    .summary('show where two runs first differ')
    .description(
      'Compares all that two roots cover: settings, thoughts, actions, requests, refusals, faults and outcomes. ' +
        'Exits 0 if the bundles are intact and the same run, 1 if not, and 3 if that depends on hidden values that are withheld. It asks no log.',
    )
    .argument('<a>', "the first bundle's folder")
    .argument('<b>', "the second bundle's folder")
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples('holdfast drift runs/4711 runs/4711-replay', 'holdfast drift golden out/run_0000 --json'),
    )
    .action(async (a: string, b: string, options: OutputOptions) =>
      (await import('../drift/run.js')).drift(a, b, options),
    );
}
