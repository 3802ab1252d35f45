import { existsSync, lstatSync, readlinkSync, realpathSync, statSync, type Stats } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import { BundleError } from '../errors.js';
import { checkEntryCount, checkRelative, leavesBundle, missingFile, type BundleFiles } from '../files.js';
import { showName } from '../text.js';
import { ifPresent, listFolder, needsFolder, notFound, readRegularFile } from './file-system.js';

const OPEN_FILES = '/proc/self/fd';

/** A bundle's folder on disk. It never writes, and reads nothing outside the folder. */
export function folderFiles(folder: string): BundleFiles {
  const base = ifPresent(folder, () => realpathSync.native(folder));
  if (base === undefined) throw notFound(folder);
  if (!statSync(base).isDirectory()) throw needsFolder(folder, "the bundle's folder");

  const confine = (real: string, path: string): string => {
    const inside = relative(base, real);
    if (inside.split(sep)[0] === '..' || isAbsolute(inside)) throw leavesBundle(path);
    return inside.replaceAll(sep, '/') || '.';
  };

  return {
    async resolve(path) {
      checkRelative(path);
      // Not join(), which would cancel a `..` against a link before the system has followed it.
      const real = ifPresent(path, () => realpathSync.native(base + sep + path));
      if (real !== undefined) return confine(real, path);
      confine(join(base, path), path);
      return undefined;
    },

    async read(path) {
      const full = join(base, path);
      const bytes = readRegularFile(full, {
        name: path,
        checkOpened: (fd, stats) => confine(openedPath(fd, stats, full, path), path),
      });
      if (bytes === undefined) throw missingFile(path);
      return bytes;
    },

    async list() {
      const paths: string[] = [];
      const prefixes = [''];
      let entries = 0;
      for (const prefix of prefixes) {
        for (const entry of listFolder(join(base, prefix), () => checkEntryCount(++entries))) {
          if (entry.isDirectory()) prefixes.push(`${prefix}${entry.name}/`);
          else paths.push(prefix + entry.name);
        }
      }
      return paths;
    },
  };
}

/** Where an open file is. Linux can say; elsewhere, the path must still lead to the same inode. */
function openedPath(fd: number, opened: Stats, full: string, path: string): string {
  if (existsSync(OPEN_FILES)) return readlinkSync(`${OPEN_FILES}/${fd}`);
  const real = realpathSync.native(full);
  const { dev, ino } = lstatSync(real);
  if (dev === opened.dev && ino === opened.ino) return real;
  throw new BundleError('unsafe_path', `${showName(path)} was replaced while it was being read`);
}
