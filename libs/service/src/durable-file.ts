import { closeSync, fsyncSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { open, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Windows cannot open a folder, and journals a rename itself. */
const SYNCS_FOLDERS = process.platform !== 'win32';

/** After a crash the file is the old one or the new one, whole. Two writes to one path must not overlap. */
export async function writeDurably(path: string, data: string | Uint8Array, mode = 0o600): Promise<void> {
  await writeFile(`${path}.tmp`, data, { mode, flush: true });
  await rename(`${path}.tmp`, path);
  if (!SYNCS_FOLDERS) return;
  const folder = await open(dirname(path), 'r');
  await folder.sync().finally(() => folder.close());
}

export function writeDurablySync(path: string, data: string | Uint8Array, mode = 0o600): void {
  writeFileSync(`${path}.tmp`, data, { mode, flush: true });
  renameDurablySync(`${path}.tmp`, path);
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
