import { onTestFinished } from 'vitest';
import { Database } from '../../apps/server/src/storage/database.js';
import { temporaryFolder } from './temporary-folder.js';

export { temporaryFolder as scratchFolder };

/** A database that is closed after the test. */
export async function openDatabase({ dataFolder = temporaryFolder(), ...options } = {}) {
  const database = await Database.open({ dataFolder, ...options });
  onTestFinished(() => database.close());
  return database;
}
