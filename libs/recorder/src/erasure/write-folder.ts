import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createDurablySync, renameDurablySync, syncFolder } from '#service/durable-file';

/** Makes `folder` appear whole or not at all. `staging` is a free path on the same file system. */
export function writeFolder(
  folder: string,
  files: ReadonlyMap<string, Uint8Array>,
  staging: string,
  modeOf: (name: string) => number = () => 0o666,
): void {
  mkdirSync(staging);
  try {
    for (const [name, bytes] of files) {
      mkdirSync(dirname(join(staging, name)), { recursive: true });
      createDurablySync(join(staging, name), bytes, modeOf(name));
    }
    syncFolder(staging);
    renameDurablySync(staging, folder);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
