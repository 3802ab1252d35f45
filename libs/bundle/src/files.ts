import { BundleError } from './errors.js';
import { showName } from './text.js';

export const MAX_FILE_BYTES = 256 * 2 ** 20;
export const MAX_BUNDLE_ENTRIES = 10_000;

/** A bundle's folder, on disk or in a page. Paths are relative to it, with `/`. */
export interface BundleFiles {
  /**
   * Where a path really leads, with `.`, `..` and links resolved; undefined if nothing is there.
   * Throws `unsafe_path` if it is absolute or leads out of the bundle.
   */
  resolve(path: string): Promise<string | undefined>;
  /** The bytes at a resolved path. Throws `too_large`, or `unsafe_path` for what is not a regular file. */
  read(path: string): Promise<Uint8Array>;
  /** Everything but folders, at any depth, without following links. */
  list(): Promise<string[]>;
}

/** What a browser's File and Blob offer. */
export interface LazyFile {
  readonly size: number;
  arrayBuffer(): Promise<ArrayBuffer>;
}

/**
 * A bundle held in memory, or dropped on a page, by path. A path that ends in `/` is an empty folder. `segments` is
 * the folder's name, after those of the folders that it lies in: a path may leave it by those, if it comes back.
 */
export function memoryFiles(
  contents: ReadonlyMap<string, Uint8Array | LazyFile>,
  segments: readonly string[] = [],
): BundleFiles {
  return {
    async resolve(path) {
      checkRelative(path);
      const { files, folders } = listPaths(contents);
      const [above, below] = [[...segments], [] as string[]];
      const here = (): string => below.join('/') || '.';
      let exists = true;
      for (const part of path.split('/')) {
        // As a file system does it: only a folder can be followed by anything, even by `/` or `..`.
        exists &&= below.length === 0 || folders.has(here());
        if (part === '' || part === '.') continue;
        if (part === '..') {
          if ((below.pop() ?? above.pop()) === undefined) throw leavesBundle(path);
        } else if (above.length === segments.length) below.push(part);
        else if (part === segments[above.length]) above.push(part);
        else throw leavesBundle(path);
      }
      if (above.length < segments.length) throw leavesBundle(path);
      return exists && (below.length === 0 || folders.has(here()) || files.has(here())) ? here() : undefined;
    },
    async read(path) {
      const file = contents.get(path);
      if (file === undefined) {
        const isFolder = path === '.' || listPaths(contents).folders.has(path);
        throw isFolder ? notRegular(path, 'a folder') : missingFile(path);
      }
      checkFileSize(path, 'size' in file ? file.size : file.length);
      return 'size' in file ? new Uint8Array(await file.arrayBuffer()) : file;
    },
    async list() {
      return [...listPaths(contents).files];
    },
  };
}

function listPaths(contents: ReadonlyMap<string, unknown>): Record<'files' | 'folders', Set<string>> {
  const [files, folders] = [new Set<string>(), new Set<string>()];
  for (const path of contents.keys()) {
    if (!path.endsWith('/')) files.add(path);
    for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
      folders.add(path.slice(0, end));
    checkEntryCount(files.size + folders.size);
  }
  return { files, folders };
}

/** Windows spellings count everywhere, so that a bundle gets one verdict on every system. */
export function checkRelative(path: string): void {
  if (/^(?:[A-Za-z]:)?[/\\]/.test(path)) {
    throw new BundleError(
      'unsafe_path',
      `${showName(path)} is an absolute path, but a bundle may name only files inside its folder`,
    );
  }
}

export function notRegular(path: string, kind: string): BundleError {
  return new BundleError(
    'unsafe_path',
    `${showName(path)} is ${kind}, not a regular file, so it was not read`,
  );
}

export function leavesBundle(path: string): BundleError {
  return new BundleError(
    'unsafe_path',
    `${showName(path)} leads outside the bundle's folder, so it was not read`,
  );
}

export function missingFile(path: string): BundleError {
  return new BundleError('missing_file', `${showName(path)} is missing from the bundle`);
}

export function checkFileSize(path: string, size: number, limit = MAX_FILE_BYTES): void {
  if (size > limit) {
    throw new BundleError(
      'too_large',
      `${showName(path)} is too large: it has ${size} bytes, and the limit for one file is ${limit / 2 ** 20} MiB`,
    );
  }
}

export function checkEntryCount(count: number): void {
  if (count > MAX_BUNDLE_ENTRIES) {
    throw new BundleError(
      'too_large',
      `the bundle holds more than ${MAX_BUNDLE_ENTRIES} files and folders, which is the limit; move out what is not part of the run`,
    );
  }
}

export async function requirePath(files: BundleFiles, path: string): Promise<string> {
  const resolved = await files.resolve(path);
  if (resolved === undefined) throw missingFile(path);
  return resolved;
}
