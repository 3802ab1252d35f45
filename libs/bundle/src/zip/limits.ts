import { BundleError } from '../errors.js';
import { showName } from '../text.js';

/** An export of 10,000 runs has some 120,000 entries, and twice that once macOS has packed it again. */
export const MAX_ZIP_ENTRIES = 300_000;
export const MAX_ZIP_BYTES = 16 * 2 ** 30;
/** An export inside a CI artifact inside a mail's attachment. */
export const MAX_ZIP_DEPTH = 3;
/** Of the zips inside a zip that are themselves compressed, together, and of a zip from a pipe: they are held in memory. */
export const MAX_INNER_ZIP_BYTES = 2 ** 30;

/** What a zip and the zips inside it have used of the limits. */
export interface ZipUsage {
  entries: number;
  bytes: number;
  innerBytes: number;
}

export function isZipName(name: string): boolean {
  return /\.zip$/i.test(name);
}

export function pastZipLimit(zip: string, what: string): BundleError {
  return new BundleError(
    'too_large',
    `${showName(zip)} ${what}, which is the limit; ask for smaller zips, or unpack it and give the folder`,
  );
}
