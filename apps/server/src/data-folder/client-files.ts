import {
  formatTrustFile,
  formatVerifierKey,
  NO_QUORUM,
  parseTrustFile,
  TlogError,
  type TrustFile,
  type VerifierKey,
} from '#tlog';
import type { Config } from '../config.js';
import type { DataFolder } from './data-folder.js';

const LOOPBACK_URL = /http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):\d+/;
const NO_WITNESSES: TrustFile = { logs: [], witnesses: [], groups: [], quorum: NO_QUORUM };

export function trustFileFor(key: VerifierKey, url: string, witnesses = NO_WITNESSES): string {
  return formatTrustFile({ ...witnesses, logs: [{ key, url }] });
}

/** Whether trust.txt asks for other witnesses than the log does. It is never rewritten, since receipts rest on it. */
export function trustFileDiffers(files: DataFolder, witnesses = NO_WITNESSES): boolean {
  const demands = (trust: TrustFile): string =>
    formatTrustFile({
      ...trust,
      logs: [],
      witnesses: trust.witnesses.map(({ name, key }) => ({ name, key })),
    });
  try {
    return demands(parseTrustFile(files.read('trust.txt') ?? '')) !== demands(witnesses);
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    return true;
  }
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
  if (!files.has('trust.txt')) files.write('trust.txt', trustFileFor(key, url, config.witnesses));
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
