import type { Command } from 'commander';
import { dataOption, examples, jsonOption } from '../options.js';
import { finish, type OutputOptions } from '../output.js';

export function addMigrate(program: Command): void {
  program
    .command('migrate')
    .summary("bring the database's schema up to date")
    .description(
      'Applies the migrations that the database lacks: the Postgres of DATABASE_URL, or else the one in the data folder.',
    )
    .addOption(dataOption())
    .addOption(jsonOption())
    .addHelpText('after', examples('DATABASE_URL=postgres://owner@db/holdfast holdfast migrate'))
    .action(migrate);
}

async function migrate({ json, ...flags }: OutputOptions & { readonly data?: string }): Promise<void> {
  const { migrateDatabase } = await import('#server');
  const { applied } = await migrateDatabase(flags);
  const lines = [...applied.map((name) => `Applied ${name}`), 'The schema is up to date.'];
  finish({ json: { applied }, lines }, { json });
}
