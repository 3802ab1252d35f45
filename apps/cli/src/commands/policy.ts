import type { Command } from 'commander';
import { examples, jsonOption } from '../flags/options.js';
import type { OutputOptions } from '../output/print.js';

export function addPolicy(program: Command): void {
  program
    .command('policy')
    .summary('check a policy, and try it on recorded runs')
    .description('Works with policy files.')
    .command('check')
    .summary('compile a policy, and list the recorded calls that it would judge otherwise')
    .description(
      'Compiles a policy and, given bundles, lists each call that it would judge otherwise than was recorded. ' +
        'Exits 1 if there is one, and 3 if a bundle holds too little to tell. It asks no log.',
    )
    .argument('<policy>', 'the policy file')
    .argument('[bundle...]', "a bundle's folder, or a folder of bundles")
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples('holdfast policy check policy.toml', 'holdfast policy check policy.toml runs'),
    )
    .action(async (policy: string, bundles: string[], options: OutputOptions) =>
      (await import('../policy/run.js')).check(policy, bundles, options),
    );
}
