import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { checkSchema, migrate } from '../../apps/server/src/storage/migrations.js';
import { openDatabase } from '../support/open-database.js';
import { queryOnce } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';

const newRole = (name) => `${name}_${randomBytes(4).toString('hex')}`;

it("warns of other roles' rights on the log's tables, with SQL that takes away those and no others", async () => {
  const url = await testDatabaseUrl();
  const [anon, odd, runtime] = ['anon', 'Odd "role', 'serve'].map(newRole);
  const quotedOdd = `"${odd.replace('"', '""')}"`;
  // As a Supabase project is set up.
  await queryOnce(
    url,
    `CREATE ROLE ${anon}; CREATE ROLE ${quotedOdd}; CREATE ROLE ${runtime} LOGIN;
     ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO ${anon};
     ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO ${anon}`,
  );
  const warnings = [];
  const database = await openDatabase({ url, onWarning: (message) => warnings.push(message) });
  const obeyWarning = (start) => {
    expect(warnings).toEqual([expect.stringContaining(start)]);
    return queryOnce(url, /REVOKE .*/.exec(warnings.pop())[0]);
  };

  await migrate(database, undefined, runtime);
  await queryOnce(url, 'CREATE TABLE of_another_program ()');
  await obeyWarning(`other roles can change the log's tables: ${anon}.`);
  const granted = `SELECT relname FROM pg_class WHERE relacl::text LIKE '%${anon}%'`;
  expect(await queryOnce(url, granted)).toEqual([{ relname: 'of_another_program' }]);

  await queryOnce(
    url,
    `GRANT SELECT (lookup_salt) ON log TO ${quotedOdd}; GRANT SELECT ON bullmq.job TO PUBLIC`,
  );
  await checkSchema(database);
  await obeyWarning(`other roles can read the log's tables: ${quotedOdd}, PUBLIC.`);
  await migrate(database);
  expect(warnings).toEqual([]);
});
