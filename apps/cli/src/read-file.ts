import { BundleError } from '#bundle';
import { readRegularFile } from '#bundle/node';
import { CliError } from './failure.js';

/** Far above any trust file, receipt, key, token or policy. */
const MAX_FILE_SIZE = 4 * 2 ** 20;

/** The bytes of a small file that the user named, or undefined if there is none. `what` reads like "the receipt". */
export function readFileIfPresent(path: string, what: string): Buffer | undefined {
  try {
    return readRegularFile(path, { maxBytes: MAX_FILE_SIZE });
  } catch (error) {
    if (!(error instanceof BundleError)) throw error;
    throw new CliError('unreadable_file', `cannot use ${what}: ${error.message}`);
  }
}

export function readFile(path: string, what: string): Buffer {
  const bytes = readFileIfPresent(path, what);
  if (bytes !== undefined) return bytes;
  throw new CliError('unreadable_file', `cannot read ${what} ${path}: there is no such file`);
}
