import type { Command } from 'commander';
import {
  examples,
  jsonOption,
  logOrMirrorOption,
  readTimeoutOption,
  receiptOption,
  receiptsOption,
  recorderKeyOption,
  trustOption,
} from '../flags/options.js';
import type { VerifyFlags } from '../verify/flags.js';

export function addVerify(program: Command): void {
  const command = program
    .command('verify')
    .summary('check that a bundle is intact and anchored')
    .description(
      "Checks each bundle's files, recomputes its root, and proves a seal of that root from its receipt or else the " +
        'log, along with any marks. Only with --recorder and --run does a pass say which run it is.',
    )
    .argument('[paths...]', 'bundles, folders of bundles, or roots');
  addVerdictOptions(command)
    .optionsGroup("Cogitator's own checks, which look at no log:")
    .option('--witness <path>', "a bundle's folder or, with --meta and --trace, a root file")
    .option('--recompute-witness-root', 'recompute the root instead of checking file hashes')
    .option('--meta <file>', 'the meta.json of a trace.jsonl run')
    .option('--trace <file>', 'its trace.jsonl')
    .optionsGroup('Options:')
    .addOption(readTimeoutOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'holdfast verify runs/4711',
        'holdfast verify runs/4711 --recorder ci-prod --run deploy/4711 --before 2026-12-25',
        'holdfast verify runs --receipts receipts --offline --json',
        'holdfast verify --witness runs/4711 --recompute-witness-root',
      ),
    )
    .action(async (paths: string[], flags: VerifyFlags) =>
      (await import('../verify/run.js')).verify(paths, flags),
    );
}

/** The flags that decide a verdict, for each command that gives one. */
export function addVerdictOptions(command: Command): Command {
  return command
    .optionsGroup('Evidence:')
    .addOption(trustOption())
    .addOption(receiptOption())
    .addOption(receiptsOption())
    .addOption(logOrMirrorOption())
    .option('--offline', 'never ask the log; marks go unchecked unless their proofs were exported')
    .optionsGroup('Demands:')
    .option('--recorder <name>', 'the seal is by this recorder')
    .option('--run <name>', 'the seal is of this run; needs --recorder')
    .option('--origin <origin>', 'the seal is in this one of the trusted logs')
    .addOption(recorderKeyOption('the seal'))
    .option('--before <time>', 'the seal is older than this, as in 2026-12-25T16:00:00Z')
    .option('--policy <toml>', "the root covers this policy file's digest")
    .option('--require-manifest', 'the seal covers the files, not only the root')
    .option('--require-marks', 'no mark goes unchecked; otherwise exit with 3')
    .option('--require-values', 'no hidden value is withheld; one that is erased is not')
    .option('--expect <root>', 'the root is this one; needs no trust file')
    .optionsGroup('Asking for less:')
    .option('--root-only', 'skip the file hashes and the manifest, for a reformatted bundle')
    .option('--unanchored', 'check the bundle against itself only');
}
