import { cpSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Gives a data folder with no embedded database an empty one, which spares its log the wait for PGlite's initdb.
 * Returns the data folder.
 */
export function copyEmptyDatabase(dataFolder) {
  const database = join(dataFolder, 'database');
  if (!existsSync(database)) {
    mkdirSync(database, { recursive: true, mode: 0o700 });
    cpSync(process.env.TEST_EMPTY_DATABASE, database, { recursive: true });
  }
  return dataFolder;
}
