import type { Command } from 'commander';
import { examples, jsonOption } from '../flags/options.js';
import type { OutputOptions } from '../output/print.js';

export function addDemo(program: Command): void {
  program
    .command('demo')
    .summary('see it all work, with no set-up')
    .description(
      'Records a scripted agent, anchors and verifies the run, replays it, and then forges it. From a second run it ' +
        'discloses one call, and erases one customer. It uses a log of its own ' +
        'in a temporary folder, which it removes, and none of your settings.',
    )
    .addOption(jsonOption())
    .addHelpText('after', examples('holdfast demo'))
    .action(async (options: OutputOptions) => (await import('../demo/run.js')).demo(options));
}
