import { readFileSync } from 'node:fs';
import { LogClient, type LogClientOptions } from '#client';
import { parseTrustFile, TlogError, type TrustFile } from '#tlog';
import { RecorderError } from '../errors.js';

/** As for a `LogClient`: `trust` and `key` are the files' text. */
export type LogOptions = Omit<LogClientOptions, 'signal'>;

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

/** The log to read from, as the HOLDFAST_* variables give it. */
export function logInEnvironment(): LogOptions | undefined {
  const trust = variable('HOLDFAST_TRUST');
  return trust === undefined
    ? undefined
    : { trust: readSetting('HOLDFAST_TRUST', trust), url: variable('HOLDFAST_URL') };
}

/** The log to anchor in. Without a credential there is none, which is an error only for a run that was named. */
export function anchoringInEnvironment(named: boolean): LogOptions | undefined {
  const [key, token] = [variable('HOLDFAST_KEY'), variable('HOLDFAST_TOKEN')];
  if (key === undefined && token === undefined) {
    if (!named || (variable('HOLDFAST_TRUST') ?? variable('HOLDFAST_URL')) === undefined) return undefined;
    throw misconfigured("anchoring needs a recorder's credential; set HOLDFAST_TOKEN or HOLDFAST_KEY");
  }
  const log = logInEnvironment();
  if (log === undefined)
    throw misconfigured(
      'a credential is set, but no trust file says which log to believe; set HOLDFAST_TRUST',
    );
  return key === undefined ? { ...log, token } : { ...log, key: readSetting('HOLDFAST_KEY', key) };
}

/** A client that does not wait for witnesses. Marks need none: the seal's checkpoint vouches for them. */
export function markClient(options: LogClientOptions): LogClient {
  return new LogClient({ ...options, trust: { ...trustOf(options), quorum: 'none' } });
}

function trustOf({ trust }: LogOptions): TrustFile {
  try {
    return typeof trust === 'string' ? parseTrustFile(trust) : trust;
  } catch (error) {
    throw error instanceof TlogError
      ? misconfigured(`the text of the trust file is malformed: ${error.message}`)
      : error;
  }
}

function readSetting(name: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    // The system's message would quote the value, which may by mistake be the key itself.
    throw misconfigured(
      `${name} must be the path of a file that can be read (${(error as NodeJS.ErrnoException).code})`,
    );
  }
}

function misconfigured(cause: string): RecorderError {
  return new RecorderError('invalid_option', cause);
}
