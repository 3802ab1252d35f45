import Module from 'node:module';
import { dirname } from 'node:path';
import { BundleError } from '#bundle';
import { readNamedFile, readRegularFile } from '#bundle/node';
import { CliError } from '../output/failure.js';

/** Far above any trust file, receipt, key, token or policy. */
const MAX_FILE_SIZE = 4 * 2 ** 20;

/** A small regular file that may not be there, or is to be replaced. `what` reads like "the receipt". */
export function readFileIfPresent(path: string, what: string): Buffer | undefined {
  return readWith(readRegularFile, path, what);
}

/** A small file or a pipe that the user named. */
export function readFile(path: string, what: string): Buffer {
  const bytes = readWith(readNamedFile, path, what);
  if (bytes !== undefined) return bytes;
  throw new CliError('unreadable_file', `cannot read ${what} ${path}: there is no such file`);
}

function readWith(read: typeof readNamedFile, path: string, what: string): Buffer | undefined {
  try {
    return read(path, { maxBytes: MAX_FILE_SIZE });
  } catch (error) {
    if (!(error instanceof BundleError)) throw error;
    throw new CliError('unreadable_file', `cannot use ${what}: ${error.message}`);
  }
}

/** Where this package lies: a clone, or a folder in node_modules. */
export function packageFolder(): string {
  return dirname(Module.createRequire(import.meta.url).resolve('holdfast/package.json'));
}
