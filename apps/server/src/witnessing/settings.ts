import { z } from 'zod';
import { readNamedFile } from '#bundle/node';
import { isLoopback } from '#client';
import { StartupError, type SettingReader } from '#service';
import {
  demandsWitnesses,
  MAX_TRUST_FILE_LENGTH,
  parseTrustFile,
  quote,
  TlogError,
  type TrustedWitness,
  type TrustFile,
} from '#tlog';

/** One in ten seconds, which is what the witness network lists for Sigsum's logs. */
const DEFAULT_REQUESTS_PER_DAY = 8640;
const MIN_REQUESTS_PER_DAY = 24;
/** Within a client's default time-out, so that a restart while witnesses are down fails no submission. */
const DEFAULT_WAIT_SECONDS = 15;

export interface WitnessFlags {
  readonly witnessRate?: readonly string[];
  readonly witnessWait?: string;
  readonly overruleWitness?: readonly string[];
}

/** The log's witnesses, and how it treats them. That is not in the witness file, which must stay a valid trust file. */
export abstract class WitnessSettings {
  /** The witnesses to ask, and their quorum. It lists no log. */
  abstract readonly file: TrustFile | undefined;
  /** By name. `Infinity` is no limit. */
  abstract readonly requestsPerDay: ReadonlyMap<string, number>;
  /** How long writes wait after a start for witnesses that do not answer. */
  abstract readonly waitMs: number;
  /** The witnesses whose claims, about their size or the time, stop no writes. */
  abstract readonly overruled: ReadonlySet<string>;
}

const wordsSchema = z.string().transform((text) => text.split(/\s+/));
const waitSchema = z
  .string()
  .regex(/^\d{1,8}$/, 'must be a whole number of seconds')
  .transform(Number);

export function readWitnessSettings(
  setting: SettingReader,
  flags: WitnessFlags,
  file: TrustFile | undefined,
): WitnessSettings {
  const witnesses = file?.witnesses ?? [];
  const named = (flag: string, name: string): string =>
    witnesses.some((witness) => witness.name === name)
      ? name
      : refuse(`${flag} names ${quote(name)}, which is no witness in the file of --witnesses`);

  const rates = new Map<string | undefined, number>();
  for (const word of setting('witness-rate', flags.witnessRate?.join(' '), wordsSchema) ?? []) {
    const [, name, count] = /^(?:(.+)=)?(.*)$/.exec(word)!;
    if (rates.has(name))
      refuse(`--witness-rate gives two rates for ${name === undefined ? 'all' : quote(name)}`);
    rates.set(name && named('--witness-rate', name), parseRate(count!));
  }
  const rateOf = ({ name, url }: TrustedWitness): number =>
    rates.get(name) ??
    rates.get(undefined) ??
    (isLoopback(new URL(url!)) ? Infinity : DEFAULT_REQUESTS_PER_DAY);

  const overruled = setting('overrule-witness', flags.overruleWitness?.join(' '), wordsSchema) ?? [];
  return {
    file,
    requestsPerDay: new Map(witnesses.map((witness) => [witness.name, rateOf(witness)])),
    waitMs: 1000 * (setting('witness-wait', flags.witnessWait, waitSchema) ?? DEFAULT_WAIT_SECONDS),
    overruled: new Set(overruled.map((name) => named('--overrule-witness', name))),
  };
}

function parseRate(text: string): number {
  if (text.toLowerCase() === 'unlimited') return Infinity;
  if (/^\d{1,10}$/.test(text) && Number(text) >= MIN_REQUESTS_PER_DAY) return Number(text);
  return refuse(
    `--witness-rate takes requests a day, as plain digits from ${MIN_REQUESTS_PER_DAY} up, or "unlimited", not ${quote(text)}`,
  );
}

function refuse(message: string): never {
  throw new StartupError('invalid_configuration', message);
}

/** Well within the hundred signatures that a note may have. */
const MAX_WITNESSES = 32;

/** The witnesses to ask and the quorum to reach. Each witness has a URL, so the quorum can be reached. */
export function readWitnessFile(path: string): TrustFile {
  const unusable = (cause: string): never => refuse(`the witness file ${path} cannot be used: ${cause}`);
  let trust: TrustFile;
  try {
    const bytes = readNamedFile(path, { maxBytes: MAX_TRUST_FILE_LENGTH });
    if (bytes === undefined) throw new Error('there is no such file');
    trust = parseTrustFile(bytes.toString());
  } catch (error) {
    const { message } = error as Error;
    return unusable(error instanceof TlogError ? message : `${message}; check --witnesses`);
  }
  const { witnesses } = trust;
  if (witnesses.length === 0) unusable('it has no "witness <name> <vkey> <url>" line');
  if (witnesses.length > MAX_WITNESSES) unusable(`it lists more than ${MAX_WITNESSES} witnesses`);
  if (!demandsWitnesses(trust))
    unusable('under "quorum none" no cosignature would be kept; name a witness or a group as the quorum');
  for (const { name, url } of witnesses) {
    if (url === undefined) unusable(`the witness ${quote(name)} has no URL; add it after the vkey`);
    else if (!isPlainUrl(url))
      unusable(`the URL of ${quote(name)} must be http:// or https://, with no password, query or fragment`);
  }
  return { ...trust, logs: [] };
}

function isPlainUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, href, origin, pathname } = new URL(text);
  return /^https?:$/.test(protocol) && href === origin + pathname;
}
