// Runs on PGlite in the `unit` project, and on a Postgres server in the `postgres` project.
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { openDatabase, scratchFolder } from '../../../../test/support/open-database.js';
import { testDatabaseUrl } from '../../../../test/support/test-database.js';
import { checkSchema, migrate } from './migrations.js';

async function setUp() {
  const folder = scratchFolder();
  const write = (name, sql) => writeFileSync(join(folder, name), sql);
  write('0001-a.sql', 'CREATE TABLE a (n int);\nINSERT INTO a VALUES (1);\n');
  return { folder, write, database: await openDatabase({ url: await testDatabaseUrl() }) };
}

const expectRefusal = (promise, code) =>
  expect(promise).rejects.toMatchObject({ name: 'StartupError', code });

it('applies each migration once and in order, and tells absent, older, newer and altered apart', async () => {
  const { folder, write, database } = await setUp();
  await expectRefusal(checkSchema(database, folder), 'schema_absent');
  const runs = await Promise.all([1, 2, 3].map(() => migrate(database, folder)));
  expect(runs.flat()).toEqual(['0001-a.sql']);

  write('0003-c.sql', 'UPDATE a SET n = n * 10');
  write('0002-b.sql', 'UPDATE a SET n = n + 1');
  await expectRefusal(checkSchema(database, folder), 'schema_older');
  expect(await migrate(database, folder)).toEqual(['0002-b.sql', '0003-c.sql']);
  expect(await database.readers.query('SELECT n FROM a')).toEqual([{ n: 20 }]);

  write('0001-a.sql', 'CREATE TABLE a (n int);\r\nINSERT INTO a VALUES (1);\r\n');
  expect(await migrate(database, folder)).toEqual([]);
  await checkSchema(database, folder);

  write('0003-c.sql', 'UPDATE a SET n = 0');
  await expectRefusal(migrate(database, folder), 'schema_differs');
  rmSync(join(folder, '0003-c.sql'));
  await expectRefusal(migrate(database, folder), 'schema_newer');
  await expectRefusal(checkSchema(database, folder), 'schema_newer');
});

it('changes nothing when a migration fails, and names it', async () => {
  const { folder, write, database } = await setUp();
  write('0002-b.sql', 'SELECT FROM missing');
  await expect(migrate(database, folder)).rejects.toThrow(/0002-b\.sql failed.*"missing" does not exist/);
  expect(await database.readers.query(`SELECT FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
});

it("applies the package's own migrations", async () => {
  const { database } = await setUp();
  expect(await migrate(database)).toEqual(readdirSync(join(import.meta.dirname, '../../../../migrations')));
  await checkSchema(database);
});
