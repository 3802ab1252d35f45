import type { Command } from 'commander';
import type { ExportFlags } from '../export/run.js';
import {
  examples,
  jsonOption,
  logOrMirrorOption,
  readTimeoutOption,
  receiptOption,
  receiptsOption,
  trustOption,
} from '../flags/options.js';

export function addExport(program: Command): void {
  program
    .command('export')
    .summary('pack bundles and their proofs into a zip that verifies offline')
    .description(
      'Packs bundles, their receipts, the proofs of all their marks, their logged erasures and the one-file verifier. ' +
        'It says what verdict the zip will get. A run that fails is packed too, and the exit status is then not 0.',
    )
    .argument('<paths...>', 'bundles, folders of bundles, or zips')
    .requiredOption('--out <file.zip>', 'the zip to write')
    .option('--force', 'replace that file if it exists')
    .optionsGroup('Evidence:')
    .addOption(trustOption())
    .addOption(receiptOption())
    .addOption(receiptsOption())
    .addOption(logOrMirrorOption())
    .option('--offline', 'never ask the log; pack only the proofs that are at hand')
    .optionsGroup('Which seal:')
    .option('--recorder <name>', 'the seal is by this recorder')
    .option('--run <name>', 'the seal is of this run; needs --recorder')
    .option('--origin <origin>', 'the seal is in this one of the trusted logs')
    .optionsGroup('Options:')
    .addOption(readTimeoutOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast export runs/4711 --out 4711.zip',
        'holdfast export runs --recorder ci-prod --out runs.zip',
      ),
    )
    .action(async (paths: string[], flags: ExportFlags) =>
      (await import('../export/run.js')).exportZip(paths, flags),
    );
}
