import { closeSync, fsyncSync, openSync, statSync } from 'node:fs';

/** Forces a file, or a folder's list of names, to disk. */
export function syncPath(path: string): void {
  const isFolder = statSync(path).isDirectory();
  // Windows cannot sync a folder, and journals its changes itself.
  if (isFolder && process.platform === 'win32') return;
  const descriptor = openSync(path, isFolder ? 'r' : 'r+');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
