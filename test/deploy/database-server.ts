import { chownSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { PROJECT } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { makeCertificate } from './certificate.js';
import { Container, eventually } from './container.js';
import { commandsUnder } from './manual.js';

export const admit = (cluster, rule) => writeFileSync(join(cluster.folder, 'pg_hba.conf'), `${rule}\n`);

/** `kind` is `host`, or `hostssl` to demand TLS too. */
export async function demandPasswords(cluster, kind) {
  admit(cluster, `${kind} all all 127.0.0.1/32 scram-sha-256`);
  await queryOnce(cluster.url, 'SELECT pg_reload_conf()');
  await eventually(() => expect(queryOnce(cluster.url, 'SELECT 1')).rejects.toThrow(/password|pg_hba/));
}

/**
 * A Postgres as a cloud offers it, with TLS, passwords and no superuser, on which the manual's commands have made the
 * database. `cwd` is the operator's folder, with `ca.pem` and `secrets`.
 */
export async function startManagedPostgres() {
  const cluster = await startPostgres();
  const cwd = temporaryFolder();
  const [ca, key] = ['server.crt', 'server.key'].map((name) => join(cluster.folder, name));
  makeCertificate(ca, key);
  const { uid, gid } = statSync(cluster.folder);
  for (const file of [ca, key]) chownSync(file, uid, gid);
  await queryOnce(cluster.url, 'ALTER SYSTEM SET ssl = on');
  await queryOnce(cluster.url, "CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD 'from the cloud'");
  await demandPasswords(cluster, 'hostssl');

  symlinkSync(ca, join(cwd, 'ca.pem'));
  symlinkSync(join(PROJECT, 'deploy'), join(cwd, 'deploy'));
  const addresses = { 'db.example.com:5432': cluster.port };
  const administrator = new Container({ cwd, addresses, env: { PGPASSWORD: 'from the cloud' } });
  await administrator.run(['sh', '-ec', commandsUnder('The database')[0]]);
  return { cwd, addresses, administrator, stop: () => cluster.stop() };
}
