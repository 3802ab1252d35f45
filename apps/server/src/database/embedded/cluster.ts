import { readdirSync, renameSync, rmSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { syncPath } from './sync-path.js';

/** Makes an empty database. It gets its name only once it is whole and on disk, so a crash leaves none. */
export async function createCluster(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  const pglite = await PGlite.create({ fs: new NodeFS(draft) });
  await pglite.close();
  for (const name of readdirSync(draft, { recursive: true, encoding: 'utf8' })) syncPath(join(draft, name));
  syncPath(draft);
  renameSync(draft, folder);
  syncPath(dirname(folder));
}
