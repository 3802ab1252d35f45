import { inject } from 'vitest';
import { createDatabase } from './postgres.js';

/** The URL of a new, empty database in the `postgres` project. Elsewhere undefined, which means PGlite. */
export async function testDatabaseUrl() {
  const server = inject('postgres');
  return server && createDatabase(server.url, server.prefix);
}
