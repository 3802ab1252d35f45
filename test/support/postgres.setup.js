// The global set-up of the `postgres` project: one server, on which each test makes a database.
import { randomBytes } from 'node:crypto';
import { queryOnce, startPostgres } from './postgres.js';

export default async function setUp(project) {
  const prefix = `holdfast_test_${randomBytes(4).toString('hex')}`;
  const given = process.env.TEST_DATABASE_URL;
  const cluster = given ? undefined : await startPostgres({ settings: { max_connections: 300 } });
  project.provide('postgres', { url: given || cluster.url, prefix });

  return async () => {
    if (cluster) return cluster.stop();
    const made = await queryOnce(given, 'SELECT datname FROM pg_database WHERE datname ^@ $1', [prefix]);
    for (const { datname } of made) await queryOnce(given, `DROP DATABASE ${datname} WITH (FORCE)`);
  };
}
