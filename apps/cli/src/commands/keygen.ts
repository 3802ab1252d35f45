import type { Command } from 'commander';
import { examples, jsonOption } from '../flags/options.js';
import type { KeygenOptions } from '../setup/keygen.js';

export function addKeygen(program: Command): void {
  program
    .command('keygen')
    .summary("make a recorder's signing key")
    .description(
      'Makes an Ed25519 key for a recorder, and prints its public key. Entries signed with it prove their recorder ' +
        'without trusting the log. The file is readable only by you, and is never overwritten.',
    )
    .argument('<recorder>', "the recorder's name, which the key file also holds")
    .option('--out <file>', 'where to write the private key (default: <recorder>.key)')
    .addOption(jsonOption())
    .addHelpText('after', examples('holdfast keygen ci-prod', 'holdfast anchor runs/4711 --key ci-prod.key'))
    .action(async (recorder: string, options: KeygenOptions) =>
      (await import('../setup/keygen.js')).keygen(recorder, options),
    );
}
