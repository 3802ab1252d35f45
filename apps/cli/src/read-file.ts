import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { CliError, systemCause } from './failure.js';

/** Far above any trust file, receipt, key, token or policy. */
export const MAX_FILE_SIZE = 4 * 1024 * 1024;

/** The bytes of a small file that the user named, or undefined if there is none. `what` reads like "the receipt". */
export function readFileIfPresent(path: string, what: string): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    // Without O_NONBLOCK, opening a FIFO waits for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? 'it is a folder' : 'it is not a regular file');
    if (stats.size > MAX_FILE_SIZE) throw new Error(`it is larger than ${MAX_FILE_SIZE / 2 ** 20} MiB`);
    return readFileSync(descriptor);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw unreadable(path, what, systemCause(error));
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function readFile(path: string, what: string): Buffer {
  const bytes = readFileIfPresent(path, what);
  if (bytes === undefined) throw unreadable(path, what, 'there is no such file');
  return bytes;
}

function unreadable(path: string, what: string, cause: string): CliError {
  return new CliError('unreadable_file', `cannot read ${what} ${path}: ${cause}`);
}
