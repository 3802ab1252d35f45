import { splitPaths } from '#bundle/node';
import { parseTrustFile, TlogError, type TrustFile } from '#tlog';
import { readFile } from '../files/read-file.js';
import { CliError } from '../output/failure.js';
import { fromEnvironment } from './options.js';

export interface TrustOptions {
  readonly trust?: readonly string[];
}

export function readTrustFile(path: string): TrustFile {
  try {
    const trust = parseTrustFile(readFile(path, 'the trust file').toString());
    if (trust.logs.length > 0) return { ...trust, name: path };
    throw new CliError('malformed_trust_file', `${path}: the trust file has no "log <vkey> [<url>]" line`);
  } catch (error) {
    throw error instanceof TlogError
      ? new CliError('malformed_trust_file', `${path}: ${error.message}`)
      : error;
  }
}

/** From each `--trust`, or else HOLDFAST_TRUST; undefined if neither is given. */
export function findTrust(options: TrustOptions): TrustFile[] | undefined {
  const joined = fromEnvironment('HOLDFAST_TRUST');
  const paths = options.trust ?? (joined === undefined ? undefined : splitPaths(joined));
  return paths && [...new Set(paths)].map(readTrustFile);
}

export function requireTrust(options: TrustOptions): TrustFile[] {
  const trust = findTrust(options);
  if (trust !== undefined) return trust;
  throw new CliError(
    'no_trust_file',
    'no trust file says which log to believe; give --trust or set HOLDFAST_TRUST ("holdfast trust <url>" writes one)',
  );
}
