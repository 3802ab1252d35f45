import { BundleError } from '../errors.js';
import { showName } from '../text.js';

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
