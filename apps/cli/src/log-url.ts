import type { TrustFile } from '#tlog';
import { CliError } from './failure.js';
import { fromEnvironment } from './options.js';

export interface LogOptions {
  readonly log?: string;
}

/** The log that the user named, by `--log` or HOLDFAST_URL. */
export function chosenLogUrl(options: LogOptions): string | undefined {
  return options.log?.trim() ?? fromEnvironment('HOLDFAST_URL');
}

/** The log that the user named, else each URL in the trust file; with `origin`, only that log's. */
export function logUrls(options: LogOptions, trust: TrustFile, origin?: string): string[] {
  const chosen = chosenLogUrl(options);
  if (chosen !== undefined) return [chosen];
  const logs = trust.logs.filter(({ key }) => origin === undefined || key.name === origin);
  return [...new Set(logs.flatMap(({ url }) => url ?? []))];
}

/** For a command that talks to exactly one log. */
export function requireLogUrl(options: LogOptions, trust: TrustFile, origin?: string): string {
  const [url, ...others] = logUrls(options, trust, origin);
  if (url !== undefined && others.length === 0) return url;
  const cause = url === undefined ? 'gives no URL for the log' : 'lists several logs';
  throw new CliError('no_log_url', `the trust file ${cause}; give --log or set HOLDFAST_URL`);
}
