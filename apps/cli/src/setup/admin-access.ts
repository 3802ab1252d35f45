import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AdminClient, normaliseLogUrl } from '#client';
import { firstToken, tokenFromEnvironment } from '../flags/credentials.js';
import { chosenLogUrl, requireLogUrl, type LogOptions } from '../flags/log-url.js';
import { fromEnvironment } from '../flags/options.js';
import { findTrust, readTrustFile, type TrustOptions } from '../flags/trust-file.js';
import { CliError } from '../output/failure.js';

export interface AdminOptions extends LogOptions, TrustOptions {
  readonly data?: string;
}

/** A token from a data folder goes to that folder's log; one from the environment, to the environment's. */
export function openAdminClient(options: AdminOptions): AdminClient {
  const folder = dataFolderOf(options);
  const folderToken = join(folder, 'admin.token');
  const isInFolder = existsSync(folderToken);
  const token =
    options.data !== undefined && isInFolder ? undefined : tokenFromEnvironment('HOLDFAST_ADMIN_TOKEN');
  if (token === undefined) {
    if (isInFolder) return new AdminClient(dataFolderAccess(options, folder, firstToken(folderToken)));
    throw new CliError(
      'no_credential',
      `there is no ${folderToken}; give the log's data folder as --data, or set HOLDFAST_ADMIN_TOKEN_FILE`,
    );
  }
  const url = options.data === undefined ? environmentUrl(options) : undefined;
  if (url !== undefined) return new AdminClient({ token, url });
  // A data folder with no token of its own is that of a log which takes it from the environment too.
  if (options.data !== undefined || (!isInFolder && existsSync(join(folder, 'trust.txt'))))
    return new AdminClient(dataFolderAccess(options, folder, token));
  throw new CliError(
    'no_log_url',
    'nothing says which log the admin token is for; give --log or set HOLDFAST_URL',
  );
}

export function dataFolderOf({ data }: { readonly data?: string }): string {
  return data ?? fromEnvironment('HOLDFAST_DATA') ?? 'holdfast-data';
}

function environmentUrl(options: AdminOptions): string | undefined {
  const chosen = chosenLogUrl(options);
  if (chosen !== undefined) return chosen;
  const trust = findTrust(options);
  return trust && requireLogUrl({}, trust);
}

function dataFolderAccess(
  options: AdminOptions,
  folder: string,
  token: string,
): { token: string; url: string } {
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
