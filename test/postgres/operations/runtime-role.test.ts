import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { queryOnce } from '../../support/postgres.js';
import { testDatabaseUrl } from '../../support/test-database.js';
import { commands } from './manual.js';
import { Terminal } from './terminal.js';

// Roles belong to the whole server, which other tests share.
const [owner, runtime] = ['owner', 'serve'].map((name) => `${name}_${randomBytes(4).toString('hex')}`);

/** The owner's terminal and the runtime role's, on a new database that is closed to everyone else. */
async function onNewDatabase(terminal, url) {
  const name = new URL(url).pathname.slice(1);
  await queryOnce(
    url,
    `ALTER DATABASE ${name} OWNER TO ${owner}; REVOKE ALL ON DATABASE ${name} FROM PUBLIC;
     GRANT CONNECT ON DATABASE ${name} TO ${runtime}`,
  );
  return [owner, runtime].map((username) =>
    terminal.with({ DATABASE_URL: Object.assign(new URL(url), { username }).href }),
  );
}

async function expectToServe(terminal, size) {
  const server = await terminal.serve();
  await terminal.grow(300);
  expect(await terminal.monitoredSize()).toBe(size);
  await server.stop();
  await expect(queryOnce(terminal.env.DATABASE_URL, 'TRUNCATE tiles')).rejects.toMatchObject({
    code: '42501',
  });
}

it('a runtime role serves a log that was moved, and then one that was restored', async () => {
  const embedded = await Terminal.open();
  const server = await embedded.createLog();
  await embedded.grow(300);
  await server.stop();
  const url = await testDatabaseUrl();
  await queryOnce(url, `CREATE ROLE ${owner} LOGIN; CREATE ROLE ${runtime} LOGIN`);

  const [moving, moved] = await onNewDatabase(embedded, url);
  expect(await moved.run(commands.move, 2)).toContain("Put the database's owner in DATABASE_URL");
  expect((await moving.json(`holdfast move --runtime-role ${owner}`, 2)).code).toBe('unfit_runtime_role');
  expect(await moving.json(`holdfast move --runtime-role ${runtime}`)).toMatchObject({
    rows: { entries: 300 },
  });
  expect(await moved.run(commands.move, 2)).toContain("Put the database's owner in DATABASE_URL");
  await expectToServe(moved, 600);

  await moving.run(commands.dump);
  const [restoring, restored] = await onNewDatabase(embedded, await testDatabaseUrl());
  await restoring.run(commands.restoreDump);
  expect(await restored.run('holdfast serve', 2)).toMatch(/"holdfast migrate".*--runtime-role/);
  await restoring.run(commands.grantAgain.replace('holdfast_serve', runtime));
  await expectToServe(restored, 900);
});
