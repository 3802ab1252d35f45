import type { LogClientOptions } from '#client';
import type { Trust } from '#tlog';
import { CliError } from '../output/failure.js';
import { requireLogUrl, type LogOptions } from './log-url.js';
import { fromEnvironment, timeoutMsOf, type TimeoutOptions } from './options.js';
import { warn } from '../output/print.js';
import { readFile } from '../files/read-file.js';
import { tokenFromEnvironment } from './secrets.js';

export interface RecorderClientOptions extends LogOptions, TimeoutOptions {
  readonly key?: string;
}

/** The log and the credential that the flags and the environment give. */
export function recorderSettings(options: RecorderClientOptions, trust: Trust): LogClientOptions {
  return {
    url: requireLogUrl(options, trust),
    trust,
    timeoutMs: timeoutMsOf(options),
    ...credential(options),
  };
}

function credential(options: RecorderClientOptions): { key: string } | { token: string } {
  const keyFile = options.key ?? fromEnvironment('HOLDFAST_KEY');
  const token = tokenFromEnvironment('HOLDFAST_TOKEN');
  if (keyFile === undefined) {
    if (token !== undefined) return { token };
    throw new CliError(
      'no_credential',
      "anchoring needs a recorder's credential; set HOLDFAST_TOKEN or HOLDFAST_TOKEN_FILE, or give --key",
    );
  }
  // The error for a missing file would print it.
  if (keyFile.includes('PRIVATE+KEY+')) {
    throw new CliError(
      'malformed_key',
      '--key and HOLDFAST_KEY take the path of a key file, not the key itself',
    );
  }
  if (options.key === undefined && token !== undefined)
    warn('HOLDFAST_KEY is set, so HOLDFAST_TOKEN is not used');
  return { key: readFile(keyFile, 'the key file').toString() };
}
