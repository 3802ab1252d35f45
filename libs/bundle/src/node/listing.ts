import { opendirSync, type Dirent } from 'node:fs';
import { ifPresent } from './system-error.js';

/** A folder's entries. `count` is called for each as it is read, so a limit can stop a huge listing early. */
export function listFolder(path: string, count: () => void): Dirent[] {
  const entries: Dirent[] = [];
  ifPresent(path, () => {
    const folder = opendirSync(path);
    try {
      for (let entry = folder.readSync(); entry; entry = folder.readSync()) {
        count();
        entries.push(entry);
      }
    } finally {
      folder.closeSync();
    }
  });
  return entries;
}
