import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { unzipSync } from 'fflate';
import { packageFolder } from '#service';
import { syncPath } from './durable-files.js';

/**
 * An empty database, made by apps/server/build.js: initdb would take 6 s and 500 MB more. The zip only stores the
 * files, each gzipped, since zlib checks their CRCs and inflates them in 80 ms, where fflate takes 350.
 */
export const TEMPLATE = join(packageFolder(), 'dist/embedded-template.zip');

/** Makes an empty database. It gets its name only once it is whole and on disk, so a crash leaves none. */
export function createCluster(folder: string): void {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  const entries = unzipSync(readFileSync(TEMPLATE));
  for (const [name, bytes] of Object.entries(entries)) {
    if (name.endsWith('/')) mkdirSync(join(draft, name), { mode: 0o700 });
    else writeFileSync(join(draft, name), gunzipSync(bytes), { mode: 0o600 });
  }
  for (const name of Object.keys(entries)) syncPath(join(draft, name));
  syncPath(draft);
  renameSync(draft, folder);
  syncPath(dirname(folder));
}
