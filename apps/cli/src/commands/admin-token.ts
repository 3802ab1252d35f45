import { Option, type Command } from 'commander';
import { dataOption, examples, jsonOption } from '../flags/options.js';
import type { AdminTokenOptions } from '../setup/admin-tokens.js';

const load = () => import('../setup/admin-tokens.js');

export function addAdminToken(program: Command): void {
  const adminToken = program
    .command('admin-token')
    .summary("rotate the log's admin token")
    .description(
      'Edits the file of admin tokens. A running log accepts every token in it, and sees a change at once. ' +
        'To rotate: add, hand the file to every instance and the new token to its users, then retire.',
    );

  adminToken
    .command('add')
    .description('add a new token as the last line; the others keep working')
    .addHelpText('after', examples('holdfast admin-token add', 'holdfast admin-token add --file admin.token'))
    .action(async (options: AdminTokenOptions) => (await load()).add(options));

  adminToken
    .command('retire')
    .description('remove every token but the last')
    .addHelpText('after', examples('holdfast admin-token retire'))
    .action(async (options: AdminTokenOptions) => (await load()).retire(options));

  for (const command of adminToken.commands) {
    const file = 'the file (default: HOLDFAST_ADMIN_TOKEN_FILE, else admin.token in the data folder)';
    command
      .addOption(new Option('--file <path>', file).conflicts('data'))
      .addOption(dataOption())
      .addOption(jsonOption());
  }
}
