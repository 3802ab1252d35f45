import { resolve } from 'node:path';
import { HttpLogReader, LogClient, LogUnavailableError } from '#client';
import { shellWord } from '#service/shell-word';
import {
  formatTrustFile,
  formatVerifierKey,
  parseTrustFile,
  parseVerifierKey,
  restoreSavedText,
  TlogError,
  type TrustFile,
} from '#tlog';
import { readFileIfPresent } from '../files/read-file.js';
import { replaceFile } from '../files/write-file.js';
import { timeoutMsOf, type TimeoutOptions } from '../flags/options.js';
import { CliError, ExitStatus } from '../output/failure.js';
import { finish, type OutputOptions } from '../output/print.js';

export interface TrustCommandOptions extends OutputOptions, TimeoutOptions {
  readonly out: string;
  readonly vkey?: string;
  readonly force?: boolean;
}

export async function trust(givenUrl: string, options: TrustCommandOptions): Promise<void> {
  const demanded = options.vkey === undefined ? undefined : readVkey(options.vkey);
  const timeoutMs = timeoutMsOf(options);
  const reader = new HttpLogReader(givenUrl, { timeoutMs });
  const { url } = reader;
  const proposed = await fetchTrustFile(reader);
  const { log, origin, size } = await new LogClient({ url, trust: proposed, timeoutMs }).latestCheckpoint();
  const vkey = formatVerifierKey(log.key);
  if (demanded !== undefined && demanded !== vkey) {
    const cause = `the log at ${url} signs with ${vkey}, not with the key given as --vkey; nothing was written`;
    throw new CliError('wrong_log_key', cause, ExitStatus.checkFailed);
  }

  // Tokens go to the URL in a trust file, so it is the one that the user typed, not one that the log names.
  const others = demanded === undefined ? proposed.logs.filter((other) => other !== log) : [];
  const accepted = { ...proposed, logs: [{ key: log.key, url }, ...others] };
  const written = save(formatTrustFile(accepted), options);

  const logs = accepted.logs.map(({ key, url }) => ({ origin: key.name, vkey: formatVerifierKey(key), url }));
  const witnesses = accepted.witnesses.map(({ name, key, url }) => ({
    name,
    vkey: formatVerifierKey(key),
    url,
  }));
  const lines = [
    `The log at ${url} is ${origin}, of size ${size}. ${options.out} ${written ? 'now' : 'already'} says:`,
    '',
    ...formatTrustFile(accepted)
      .split('\n')
      .map((line) => line && `  ${line}`),
    demanded === undefined
      ? "These keys came from the log itself. Compare them out of band with the operator's copy, then:"
      : "The log's key is the one you gave; any witnesses are its own choice. To use the file:",
    `  export HOLDFAST_TRUST=${shellWord(resolve(options.out))}`,
  ];
  const { quorum } = accepted;
  finish(
    { json: { trustFile: options.out, written, origin, vkey, logs, witnesses, quorum }, lines },
    options,
  );
}

function readVkey(text: string): string {
  try {
    return formatVerifierKey(parseVerifierKey(text.trim()));
  } catch (error) {
    throw error instanceof TlogError ? new CliError('malformed_key', `--vkey: ${error.message}`) : error;
  }
}

async function fetchTrustFile(reader: HttpLogReader): Promise<TrustFile> {
  try {
    return parseTrustFile(await reader.readTrustFile());
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new LogUnavailableError('log_unreadable', `${reader.url}/trust: ${error.message}; check the URL`);
  }
}

/** Returns false if the file says just this already. */
function save(text: string, { out, force }: TrustCommandOptions): boolean {
  const existing = readFileIfPresent(out, 'the trust file')?.toString();
  if (existing !== undefined && restoreSavedText(existing) === text) return false;
  if (existing?.trim() && !force) {
    throw new CliError(
      'file_exists',
      `${out} exists and differs from what the log says now; write to another --out and compare the two, or give --force`,
    );
  }
  replaceFile(out, text, 'the trust file');
  return true;
}
