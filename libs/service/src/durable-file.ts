import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { open, rename, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { dirname } from 'node:path';

/** Windows cannot open a folder, and journals a rename itself. */
const SYNCS_FOLDERS = process.platform !== 'win32';

/** No space, no quota, or a limit on a file's size: writing may work again later. */
export function isDiskFull(error: unknown): error is NodeJS.ErrnoException {
  const { code, errno } = (error ?? {}) as NodeJS.ErrnoException;
  // Node 20 has no code for a quota.
  return code === 'ENOSPC' || code === 'EFBIG' || errno === -constants.errno.EDQUOT;
}

/** After a failure or a crash the file is the old one or the new one, whole. Two writes to one path must not overlap. */
export async function writeDurably(path: string, data: string | Uint8Array, mode = 0o600): Promise<void> {
  try {
    await writeFile(`${path}.tmp`, data, { mode, flush: true });
    await rename(`${path}.tmp`, path);
  } catch (error) {
    removeRemains(`${path}.tmp`);
    throw error;
  }
  await syncFolderAsync(dirname(path));
}

/** As `createDurablySync`. */
export async function createDurably(path: string, data: string | Uint8Array, mode = 0o600): Promise<void> {
  try {
    await writeFile(path, data, { mode, flag: 'wx', flush: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall !== 'open') removeRemains(path);
    throw error;
  }
}

export async function syncFolderAsync(path: string): Promise<void> {
  if (!SYNCS_FOLDERS) return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

export function writeDurablySync(path: string, data: string | Uint8Array, mode = 0o600): void {
  try {
    writeFileSync(`${path}.tmp`, data, { mode, flush: true });
    renameDurablySync(`${path}.tmp`, path);
  } catch (error) {
    removeRemains(`${path}.tmp`);
    throw error;
  }
}

/** Fails with EEXIST where there is a file already, and leaves none if it fails otherwise. */
export function createDurablySync(path: string, data: string | Uint8Array, mode = 0o600): void {
  const file = openSync(path, 'wx', mode);
  try {
    writeFileSync(file, data);
    fsyncSync(file);
  } catch (error) {
    removeRemains(path);
    throw error;
  } finally {
    closeSync(file);
  }
}

/** After a write that failed. It never throws, since the write's own error says more. */
export function removeRemains(path: string): void {
  try {
    rmSync(path);
  } catch {
    // There may be nothing to remove.
  }
}

export function renameDurablySync(from: string, to: string): void {
  renameSync(from, to);
  syncFolder(dirname(to));
}

/** Makes the names in a folder survive a loss of power. */
export function syncFolder(folder: string): void {
  if (!SYNCS_FOLDERS) return;
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
