import type { Command } from 'commander';
import type { AuditFlags } from '../audit/run.js';
import {
  examples,
  jsonOption,
  logOrMirrorOption,
  readTimeoutOption,
  receiptsOption,
  recorderKeyOption,
  trustOption,
} from '../flags/options.js';

export function addAudit(program: Command): void {
  program
    .command('audit')
    .summary('compare a folder of bundles with all that a recorder logged')
    .description(
      'Reads every entry of the log from verified tiles, and lists each run of the recorder as genuine, altered, ' +
        'unanchored, missing (sealed, but no bundle), open (never sealed), erased or withheld (hidden values are gone, ' +
        'with or without a logged erasure). Exits with 0 only if all are genuine.',
    )
    .argument('<dir>', 'a folder of bundles, at any depth')
    .optionsGroup('Which runs:')
    .requiredOption('--recorder <name>', 'the recorder whose runs the folder should hold')
    .option('--run-prefix <prefix>', 'only the runs named <prefix>/…')
    .option('--since <time>', 'only those sealed at or after this time, as in 2026-01-01')
    .option('--until <time>', 'only those sealed before this time')
    .optionsGroup('Evidence:')
    .addOption(trustOption())
    .addOption(logOrMirrorOption())
    .option('--origin <origin>', 'which of the trusted logs, if there are several')
    .addOption(recorderKeyOption('each seal'))
    .addOption(receiptsOption())
    .optionsGroup('Options:')
    .option('--allow-erased', 'accept runs whose missing values are all named by logged erasures')
    .option('--index <dir>', 'keep an index in this folder, so that a repeat reads only new entries')
    .addOption(readTimeoutOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast audit runs --recorder ci-prod',
        'holdfast audit archive/2026 --recorder ci-prod --run-prefix deploy --since 2026-01-01 --until 2027-01-01',
        'holdfast audit runs --recorder ci-prod --log mirror --json',
        'holdfast audit runs --recorder ci-prod --log mirror --index mirror-index',
      ),
    )
    .action(async (folder: string, flags: AuditFlags) =>
      (await import('../audit/run.js')).audit(folder, flags),
    );
}
