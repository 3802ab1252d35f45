import { join } from 'node:path';
import { AdminClient, normaliseLogUrl } from '#client';
import { CliError } from '../failure.js';
import { chosenLogUrl, requireLogUrl, type LogOptions } from '../log-url.js';
import { fromEnvironment } from '../options.js';
import { readFile, readFileIfPresent } from '../read-file.js';
import { findTrustFile, readTrustFile, type TrustOptions } from '../trust-file.js';

export interface AdminOptions extends LogOptions, TrustOptions {
  readonly data?: string;
}

/** A token from a data folder goes to that folder's log; one from the environment, to the environment's. */
export function openAdminClient(options: AdminOptions): AdminClient {
  const token = options.data === undefined ? environmentToken() : undefined;
  return new AdminClient(
    token === undefined ? dataFolderAccess(options) : { token, url: environmentUrl(options) },
  );
}

function environmentToken(): string | undefined {
  const file = fromEnvironment('HOLDFAST_ADMIN_TOKEN_FILE');
  return (
    fromEnvironment('HOLDFAST_ADMIN_TOKEN') ?? (file && readFile(file, 'the admin token file').toString())
  );
}

function environmentUrl(options: AdminOptions): string {
  const chosen = chosenLogUrl(options);
  if (chosen !== undefined) return chosen;
  const trust = findTrustFile(options);
  if (trust !== undefined) return requireLogUrl({}, trust);
  throw new CliError(
    'no_log_url',
    'nothing says which log the admin token is for; give --log or set HOLDFAST_URL',
  );
}

function dataFolderAccess(options: AdminOptions): { token: string; url: string } {
  const folder = options.data ?? fromEnvironment('HOLDFAST_DATA') ?? 'holdfast-data';
  const tokenFile = join(folder, 'admin.token');
  const token = readFileIfPresent(tokenFile, 'the admin token file')?.toString();
  if (token === undefined) {
    throw new CliError(
      'no_credential',
      `there is no ${tokenFile}; give the log's data folder as --data, or set HOLDFAST_ADMIN_TOKEN`,
    );
  }
  const chosen = chosenLogUrl(options);
  if (chosen !== undefined && (options.log !== undefined || isLoopback(chosen)))
    return { token, url: chosen };

  // HOLDFAST_URL may have been set for anchoring, to another party's log.
  const { logs } = readTrustFile(join(folder, 'trust.txt'));
  const own = logs.flatMap(({ url }) => (url === undefined ? [] : normaliseLogUrl(url)));
  const url = chosen === undefined ? (own.length === 1 ? own[0] : undefined) : normaliseLogUrl(chosen);
  if (url !== undefined && own.includes(url)) return { token, url };
  const cause = url === undefined ? 'gives no single URL' : `does not list HOLDFAST_URL, ${url}`;
  throw new CliError(
    'no_log_url',
    `the trust file in ${folder} ${cause}; say with --log where its admin token may go`,
  );
}

function isLoopback(url: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(normaliseLogUrl(url)).hostname);
}
