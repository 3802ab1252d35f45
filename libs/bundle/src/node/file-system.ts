import {
  closeSync,
  constants,
  fstatSync,
  opendirSync,
  openSync,
  readSync,
  statSync,
  type Dirent,
  type Stats,
} from 'node:fs';
import { BundleError } from '../errors.js';
import { checkFileSize, notRegular } from '../files.js';
import { showName } from '../text.js';
import { isZipName } from '../zip/limits.js';

const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ERR_INVALID_ARG_VALUE']);

/** Runs a file system call: undefined if nothing is at the path, and a BundleError for any other refusal. */
export function ifPresent<T>(path: string, call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (error instanceof BundleError || code === undefined) throw error;
    if (ABSENT.has(code)) return undefined;
    if (code === 'ELOOP')
      throw new BundleError('unsafe_path', `${showName(path)} is a link that leads to no file`);
    throw new BundleError(
      'unreadable',
      `cannot read ${showName(path)} (${code}); check its permissions and its disk`,
    );
  }
}

export function notFound(path: string): BundleError {
  return new BundleError('not_found', `${showName(path)} does not exist; check the path`);
}

export function needsFolder(path: string, wanted: string): BundleError {
  const cause = isZipName(path) ? 'is a zip, and this needs a folder; unpack it, and' : 'is a file;';
  return new BundleError('not_a_bundle', `${showName(path)} ${cause} give ${wanted}`);
}

// Without O_NONBLOCK, opening a FIFO waits for a writer.
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;

interface ReadOptions {
  /** What messages call the file. */
  readonly name?: string;
  readonly maxBytes?: number;
  readonly checkOpened?: (fd: number, stats: Stats) => void;
}

/**
 * Reads a regular file of bounded size; undefined if there is none. What counts is checked on the open
 * descriptor, by `checkOpened` too, so that nothing can be swapped in between a check and the read.
 */
export function readRegularFile(path: string, options: ReadOptions = {}): Buffer | undefined {
  return withRegularFile(path, options, (fd, size) => readAt(fd, 0, size));
}

export function withRegularFile<T>(
  path: string,
  { name = path, maxBytes, checkOpened }: ReadOptions,
  use: (fd: number, size: number) => T,
): T | undefined {
  return ifPresent(name, () => {
    // Merely opening a device can act on it.
    checkRegular(name, statSync(path), maxBytes);
    const fd = openSync(path, FLAGS);
    try {
      const stats = fstatSync(fd);
      checkOpened?.(fd, stats);
      checkRegular(name, stats, maxBytes);
      return use(fd, stats.size);
    } finally {
      closeSync(fd);
    }
  });
}

/** Fewer bytes only where the file ends. */
export function readAt(fd: number, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(length);
  let filled = 0;
  for (let count = -1; count !== 0 && filled < length; filled += count) {
    count = readSync(fd, bytes, filled, length - filled, offset + filled);
  }
  return bytes.subarray(0, filled);
}

function checkRegular(name: string, stats: Stats, maxBytes: number | undefined): void {
  if (!stats.isFile()) {
    const kind = stats.isDirectory() ? 'a folder' : stats.isFIFO() ? 'a FIFO' : 'a device or socket';
    throw notRegular(name, kind);
  }
  checkFileSize(name, stats.size, maxBytes);
}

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
