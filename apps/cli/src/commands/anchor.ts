import { Option, type Command } from 'commander';
import type { AnchorOptions } from '../anchor/anchor.js';
import {
  examples,
  jsonOption,
  keyOption,
  logOption,
  receiptOption,
  receiptsOption,
  timeoutOption,
  trustOption,
} from '../flags/options.js';

export function addAnchor(program: Command): void {
  program
    .command('anchor')
    .summary('put finished runs in the log, and save their receipts')
    .description(
      "Checks each bundle, logs its root and manifest, waits for the trust file's witnesses, and writes the verified " +
        'receipt. It is safe to repeat: what is anchored already gets its original entry back. ' +
        'The credential is --key or HOLDFAST_TOKEN.',
    )
    .argument('<path|root...>', 'bundles, folders of bundles, or roots of 64 hex digits')
    .addOption(
      new Option('--run <name>', 'name the run; a name is public for ever, and takes one root').conflicts(
        'runPrefix',
      ),
    )
    .option('--run-prefix <prefix>', "name each run <prefix>/<its bundle folder's name>")
    .addOption(receiptOption())
    .addOption(receiptsOption())
    .addOption(logOption())
    .addOption(trustOption())
    .addOption(keyOption())
    .addOption(timeoutOption(30))
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast anchor out/run_0000 --run deploy/4711',
        'holdfast anchor out --run-prefix nightly/2026-12-25 --receipts receipts',
        'holdfast anchor "$(cat witness_root.txt)" --receipt run.tlog-proof',
      ),
    )
    .action(async (args: string[], options: AnchorOptions) =>
      (await import('../anchor/anchor.js')).anchor(args, options),
    );
}
