import { closeSync, constants, fstatSync, openSync, readSync, statSync, type Stats } from 'node:fs';
import { BundleError } from '../errors.js';
import { checkFileSize } from '../files.js';
import { showName } from '../text.js';
import { ifPresent } from './system-error.js';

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
export function readRegularFile(
  path: string,
  { name = path, maxBytes, checkOpened }: ReadOptions = {},
): Buffer | undefined {
  return ifPresent(name, () => {
    // Merely opening a device can act on it.
    checkRegular(name, statSync(path), maxBytes);
    const fd = openSync(path, FLAGS);
    try {
      const stats = fstatSync(fd);
      checkOpened?.(fd, stats);
      checkRegular(name, stats, maxBytes);
      const bytes = Buffer.allocUnsafeSlow(stats.size);
      let filled = 0;
      for (let count = -1; count !== 0 && filled < bytes.length; filled += count) {
        count = readSync(fd, bytes, filled, bytes.length - filled, filled);
      }
      return bytes.subarray(0, filled);
    } finally {
      closeSync(fd);
    }
  });
}

function checkRegular(name: string, stats: Stats, maxBytes: number | undefined): void {
  if (!stats.isFile()) {
    const kind = stats.isDirectory() ? 'a folder' : stats.isFIFO() ? 'a FIFO' : 'a device or socket';
    throw new BundleError(
      'unsafe_path',
      `${showName(name)} is ${kind}, not a regular file, so it was not read`,
    );
  }
  checkFileSize(name, stats.size, maxBytes);
}
