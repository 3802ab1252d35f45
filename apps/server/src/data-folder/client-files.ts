import { formatTrustFile, formatVerifierKey, NO_QUORUM, type VerifierKey } from '#tlog';
import type { Config } from '../config.js';
import type { DataFolder } from './data-folder.js';

const LOOPBACK_URL = /http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):\d+/;

export function trustFileFor(key: VerifierKey, url: string): string {
  return formatTrustFile({ logs: [{ key, url }], witnesses: [], groups: [], quorum: NO_QUORUM });
}

export function writeClientEnv(files: DataFolder, url: string, token: string): void {
  const variables = { HOLDFAST_URL: url, HOLDFAST_TRUST: files.path('trust.txt'), HOLDFAST_TOKEN: token };
  const lines = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}\n`);
  files.write('client.env', lines.join(''));
}

/**
 * Makes trust.txt if it is missing, and points it and client.env at the port that is now in use.
 * Only a loopback URL is replaced: anything else in these files is the operator's.
 */
export function refreshClientFiles(files: DataFolder, key: VerifierKey, config: Config, port: number): void {
  const localUrl = config.localUrl(port);
  const url = config.publicUrl ?? localUrl;
  if (!files.has('trust.txt')) files.write('trust.txt', trustFileFor(key, url));
  repoint(files, 'trust.txt', formatVerifierKey(key), url);
  repoint(files, 'client.env', 'HOLDFAST_URL=', localUrl);
}

function repoint(files: DataFolder, file: 'trust.txt' | 'client.env', marker: string, url: string): void {
  const text = files.read(file);
  const updated = text?.replace(/^.+$/gm, (line) =>
    line.includes(marker) ? line.replace(LOOPBACK_URL, () => url) : line,
  );
  if (updated !== undefined && updated !== text) files.write(file, updated);
}

function shellWord(value: string): string {
  return /^[\w./:@-]+$/.test(value) ? value : `'${value.replaceAll("'", `'\\''`)}'`;
}
