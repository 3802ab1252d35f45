import { readdirSync } from 'node:fs';
import { join } from 'node:path';

export const RELEASES_FOLDER = join(import.meta.dirname, 'releases');

/** Oldest first. Each folder is named `<number>-<commit>`. */
export const releases = readdirSync(RELEASES_FOLDER)
  .filter((name) => /^\d+-/.test(name))
  .sort((a, b) => parseInt(a) - parseInt(b))
  .map((name) => ({ commit: name.split('-')[1], folder: join(RELEASES_FOLDER, name) }));
