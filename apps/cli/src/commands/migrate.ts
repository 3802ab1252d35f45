import type { Command } from 'commander';
import { dataOption, examples, jsonOption, runtimeRoleOption } from '../flags/options.js';
import { finish, type OutputOptions } from '../output/print.js';

interface MigrateOptions extends OutputOptions {
  readonly data?: string;
  readonly runtimeRole?: string;
}

export function addMigrate(program: Command): void {
  program
    .command('migrate')
    .summary("bring the database's schema up to date")
    .description(
      'Applies the migrations that the database lacks: the Postgres of DATABASE_URL, or else the one in the data folder.',
    )
    .addOption(dataOption())
    .addOption(runtimeRoleOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples('DATABASE_URL=postgres://owner@db/holdfast holdfast migrate --runtime-role holdfast_serve'),
    )
    .action(migrate);
}

async function migrate({ json, ...flags }: MigrateOptions): Promise<void> {
  const { migrateDatabase } = await import('#server');
  const { applied } = await migrateDatabase(flags);
  const lines = [...applied.map((name) => `Applied ${name}`), 'The schema is up to date.'];
  if (flags.runtimeRole !== undefined) lines.push(`The role ${flags.runtimeRole} may serve the log.`);
  finish({ json: { applied }, lines }, { json });
}
