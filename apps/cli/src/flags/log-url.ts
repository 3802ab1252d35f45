import { trustedLogs, trustFiles, type Trust, type TrustedLog } from '#tlog';
import { CliError } from '../output/failure.js';
import { fromEnvironment } from './options.js';

export interface LogOptions {
  readonly log?: string;
}

/** The log that the user named, by `--log` or HOLDFAST_URL. */
export function chosenLogUrl(options: LogOptions): string | undefined {
  return options.log?.trim() ?? fromEnvironment('HOLDFAST_URL');
}

/**
 * Where to ask for one of the trusted logs: at the URL that the user named, unless the trust file gives that to
 * another log. HOLDFAST_URL names the log to anchor in, and must not hide a retired one.
 */
export function urlOfLog(options: LogOptions, trust: Trust, log: TrustedLog): string | undefined {
  const chosen = chosenLogUrl(options);
  if (chosen === undefined) return log.url;
  const owners = trustedLogs(trust).filter(
    ({ url }) => url !== undefined && spelling(url) === spelling(chosen),
  );
  return owners.length === 0 || owners.some(({ key }) => key.name === log.key.name) ? chosen : log.url;
}

/** For a command that talks to exactly one log: that of `origin`, or the one that the user named, or the only one. */
export function requireLogUrl(options: LogOptions, trust: Trust, origin?: string): string {
  const chosen = chosenLogUrl(options);
  if (chosen !== undefined && (origin === undefined || options.log !== undefined)) return chosen;
  const logs = trustedLogs(trust).filter(({ key }) => origin === undefined || key.name === origin);
  const urls = [...new Set(logs.flatMap((log) => urlOfLog(options, trust, log) ?? []))];
  if (urls.length === 1) return urls[0]!;
  const [gives, lists] =
    trustFiles(trust).length === 1 ? ['file gives', 'file lists'] : ['files give', 'files list'];
  const cause =
    urls.length === 0 ? `${gives} no URL for the log` : `${lists} several logs, at ${urls.join(' and ')}`;
  throw new CliError('no_log_url', `the trust ${cause}; give --log or set HOLDFAST_URL`);
}

function spelling(url: string): string {
  return (URL.canParse(url) ? new URL(url).href : url).replace(/\/+$/, '');
}
