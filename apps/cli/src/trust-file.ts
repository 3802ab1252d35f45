import { parseTrustFile, TlogError, type TrustFile } from '#tlog';
import { CliError } from './failure.js';
import { fromEnvironment } from './options.js';
import { readFile } from './read-file.js';

export interface TrustOptions {
  readonly trust?: string;
}

export function readTrustFile(path: string): TrustFile {
  try {
    const trust = parseTrustFile(readFile(path, 'the trust file').toString());
    if (trust.logs.length > 0) return trust;
    throw new CliError('malformed_trust_file', `${path}: the trust file has no "log <vkey> [<url>]" line`);
  } catch (error) {
    throw error instanceof TlogError
      ? new CliError('malformed_trust_file', `${path}: ${error.message}`)
      : error;
  }
}

/** From `--trust` or HOLDFAST_TRUST; undefined if neither is given. */
export function findTrustFile(options: TrustOptions): TrustFile | undefined {
  const path = options.trust ?? fromEnvironment('HOLDFAST_TRUST');
  return path === undefined ? undefined : readTrustFile(path);
}

export function requireTrustFile(options: TrustOptions): TrustFile {
  const trust = findTrustFile(options);
  if (trust !== undefined) return trust;
  throw new CliError(
    'no_trust_file',
    'no trust file says which log to believe; give --trust or set HOLDFAST_TRUST ("holdfast trust <url>" writes one)',
  );
}
