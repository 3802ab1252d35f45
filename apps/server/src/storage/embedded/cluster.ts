import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { syncPath } from './durable-files.js';

/** Makes an empty database. It gets its name only once it is whole and on disk, so a crash leaves none. */
export async function createCluster(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  await initialise(draft);
  for (const name of readdirSync(draft, { recursive: true, encoding: 'utf8' })) syncPath(join(draft, name));
  syncPath(draft);
  renameSync(draft, folder);
  syncPath(dirname(folder));
}

async function initialise(folder: string): Promise<void> {
  const pglite = await PGlite.create({ fs: new NodeFS(folder) });
  // Nothing could ever vacuum the templates, and their age would lead to transaction id wraparound.
  await pglite.exec('UPDATE pg_database SET datistemplate = false');
  await pglite.exec('DROP DATABASE template0');
  await pglite.exec('DROP DATABASE template1');
  await pglite.close();
}
