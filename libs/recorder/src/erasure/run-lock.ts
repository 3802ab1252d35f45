// One erase at a time in a bundle, and what a killed one leaves there.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockDataFolder, type FolderLock } from '#service/lock';
import { hasCode, systemCause } from '#service/reason';
import { KEY_FILE } from '../hiding/hiding.js';
import { ErasureError } from './request.js';

/** A file or a folder on its way to its place. Inside the bundle, no search takes it for a bundle of its own. */
const STAGING = '.erase.tmp';
const LOCK = /^lock-[0-9a-f]{12}$/;
const MAX_WAIT_MS = 120_000;
const PAUSE_MS = 100;

export function isLock(name: string): boolean {
  return LOCK.test(name);
}

/** Whether a path in a bundle is one that `withRunLock` clears away. */
export function isLeftover(path: string): boolean {
  return isLock(path) || path === KEY_FILE || path.split('/')[0] === STAGING;
}

/** For a sealed run. `work` is given a free path inside the folder. */
export async function withRunLock<Result>(
  folder: string,
  work: (staging: string) => Promise<Result>,
): Promise<Result> {
  const lock = await waitForLock(folder);
  try {
    const staging = join(folder, STAGING);
    rmSync(staging, { recursive: true, force: true });
    // A recorder that was killed just after it wrote the manifest leaves the key to its journal's chunks.
    rmSync(join(folder, KEY_FILE), { force: true });
    return await work(staging);
  } finally {
    await lock.release();
  }
}

async function waitForLock(folder: string): Promise<FolderLock> {
  for (const deadline = performance.now() + MAX_WAIT_MS; performance.now() < deadline;) {
    try {
      return await lockDataFolder(folder);
    } catch (error) {
      if (!hasCode(error, 'data_folder_locked')) {
        const cause = systemCause((error as Error).cause ?? error);
        throw new ErasureError('unwritable_file', `cannot write in its folder: ${cause}`);
      }
    }
    await sleep(Math.random() * PAUSE_MS);
  }
  throw new ErasureError(
    'bundle_in_use',
    `another Holdfast process has kept its folder for ${MAX_WAIT_MS / 1000} seconds; try again later`,
    'could_not_tell',
  );
}
