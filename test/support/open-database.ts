import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Database } from '../../apps/server/src/database/database.js';

/** A folder that is deleted after the test, once all that the test opened later has been closed. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A database that is closed after the test. */
export async function openDatabase({ dataFolder = scratchFolder(), ...options } = {}) {
  const database = await Database.open({ dataFolder, ...options });
  onTestFinished(() => database.close());
  return database;
}
