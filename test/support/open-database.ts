import { onTestFinished } from 'vitest';
import { Database } from '../../apps/server/src/storage/database.js';
import { copyEmptyDatabase } from './empty-database.js';
import { temporaryFolder } from './temporary-folder.js';

export { temporaryFolder as scratchFolder };

/** A database that is closed after the test. With `firstStart`, an embedded one is really created. */
export async function openDatabase({ dataFolder = temporaryFolder(), firstStart = false, ...options } = {}) {
  if (!firstStart && !options.url && !options.readOnly) copyEmptyDatabase(dataFolder);
  const database = await Database.open({ dataFolder, ...options });
  onTestFinished(() => database.close());
  return database;
}
