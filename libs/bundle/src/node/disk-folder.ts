import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { BundleFiles } from '../files.js';
import type { ByteSource, Folder, FolderEntry, Place } from '../folders/folder.js';
import { ifPresent, listFolder, notFound, readAt, readRegularFile, withRegularFile } from './file-system.js';
import { folderFiles } from './folder.js';
import { unpack } from './zlib.js';

export class DiskFolder implements Folder {
  readonly isOnDisk = true;

  constructor(readonly path: string) {}

  segments(): string[] {
    return resolve(this.path).split(sep);
  }

  /** A link such as "latest" seldom has anything beside it, but the folder that it leads to does. */
  places(): Place[] {
    const named = resolve(this.path);
    const real = existsSync(named) ? realpathSync(named) : named;
    return [...new Set([named, real])].map((path, i) => ({
      parent: new DiskFolder(
        i > 0 || isAbsolute(this.path) ? dirname(path) : relative('.', dirname(path)) || '.',
      ),
      name: basename(path),
    }));
  }

  pathOf(name: string): string {
    return join(this.path, name);
  }

  has(name: string): boolean {
    return ifPresent(this.path, () => lstatSync(this.pathOf(name), { throwIfNoEntry: false })) !== undefined;
  }

  list(count: () => void): FolderEntry[] {
    return listFolder(this.path, count).map((entry) => ({
      name: entry.name,
      kind: entry.isDirectory() ? 'folder' : entry.isSymbolicLink() ? 'link' : 'file',
    }));
  }

  child(name: string): Folder {
    return new DiskFolder(this.pathOf(name));
  }

  async read(name: string, maxBytes: number): Promise<Uint8Array | undefined> {
    return readRegularFile(this.pathOf(name), { maxBytes });
  }

  /** The file is opened for each part, so that nothing is left to close. */
  async source(name: string): Promise<ByteSource> {
    const path = this.pathOf(name);
    const withFile = <T>(use: (fd: number, size: number) => T): T => {
      const result = withRegularFile(path, { maxBytes: Infinity }, use);
      if (result === undefined) throw notFound(path);
      return result;
    };
    return {
      size: withFile((_fd, size) => size),
      read: async (offset, length) => withFile((fd) => readAt(fd, offset, length)),
      unpack,
    };
  }

  files(): BundleFiles {
    return folderFiles(this.path);
  }
}
