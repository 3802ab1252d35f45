import {
  holdsToken,
  normaliseDigest,
  RECORDER_NAME,
  RECORDER_NAME_RULE,
  RUN_NAME,
  RUN_NAME_RULE,
  type LogReader,
} from '#anchor';
import { fromBase64, quote, trustedLogs, trustFiles, type Trust, type TrustedLog } from '#tlog';
import type { GivenBundle, GivenMarkProofs, GivenReceipt } from './evidence/given.js';
import { VerifyError } from './problems/errors.js';
import type { MirrorExtent } from './problems/problem.js';
import type { OptionName, Wording } from './problems/wording.js';
import { splitRunName } from './run-name.js';
import { spelledByDigits } from './time.js';

export type { GivenReceipt };

/** What must be so, beyond an intact bundle with a seal. */
export interface Demands {
  readonly origin?: string;
  readonly recorder?: string;
  readonly run?: string;
  /** An Ed25519 public key in base64 or, for a recorder that has changed keys, several of which any will do. */
  readonly recorderKey?: string | readonly string[];
  /** Unix milliseconds. */
  readonly before?: number;
  /** The bytes of the policy file. */
  readonly policy?: Uint8Array;
  readonly requireManifest?: boolean;
  /** Marks that go unchecked make the verdict `could_not_tell`. */
  readonly requireMarks?: boolean;
  /** No hidden value is withheld. One that is erased is not. */
  readonly requireValues?: boolean;
  readonly expect?: string;
  /** Asks for less: no file hashes, and not the seal's `manifest`. */
  readonly rootOnly?: boolean;
  /** Asks for less: no seal. */
  readonly unanchored?: boolean;
}

export interface DatedReader extends LogReader {
  /** Undefined unless it reads a mirror. */
  mirrorExtent?(): Promise<MirrorExtent | undefined>;
}

export interface VerifyOptions extends Demands {
  /** The only source of keys. Of several trust files, a seal must satisfy one whole. */
  readonly trust?: Trust;
  readonly receipt?: GivenReceipt;
  readonly markProofs?: GivenMarkProofs;
  /** Bundles that may be erasures of this one's hidden values. */
  readonly erasures?: readonly GivenBundle[];
  /** One reader, or a way to get the reader of each trusted log. It is used only when the receipt does not suffice. */
  readonly log?: LogReader | ((log: TrustedLog) => LogReader | undefined);
  /** Never use `log`, and leave marks unchecked unless there are `markProofs`. */
  readonly offline?: boolean;
}

/** Options that `checkOptions` has passed, in their one spelling. */
export interface CheckedOptions extends VerifyOptions {
  readonly wording: Wording;
}

type Option = keyof VerifyOptions & OptionName;

const NEED_A_SEAL = [
  'origin',
  'recorder',
  'run',
  'recorderKey',
  'before',
  'requireManifest',
  'requireMarks',
  'receipt',
] as const;
const NEED_A_BUNDLE = [
  'policy',
  'requireManifest',
  'requireValues',
  'expect',
  'rootOnly',
  'unanchored',
] as const;

/** Throws unless every demand is well formed and would be checked. */
export function checkOptions(
  given: VerifyOptions,
  subject: 'bundle' | 'root',
  wording: Wording,
): CheckedOptions {
  const { option, next } = wording;
  const options = { ...given, ...respell(given, wording), wording };
  const { trust, unanchored, expect, recorder, run, origin } = options;
  const refuseAny = (names: readonly Option[], cause: string): void => {
    const name = names.find((candidate) => options[candidate] !== undefined && options[candidate] !== false);
    if (name !== undefined) throw usage(`${option(name)} would go unchecked, since ${cause}`);
  };

  if (subject === 'root') refuseAny(NEED_A_BUNDLE, "a bare root has no files; give the bundle's folder");
  if (options.rootOnly)
    refuseAny(['requireManifest'], `${option('rootOnly')} skips the manifest; drop one of the two`);
  if (unanchored)
    refuseAny([...NEED_A_SEAL, 'trust'], `${option('unanchored')} looks at no seal; drop one of the two`);
  if (run !== undefined && recorder === undefined) {
    const meant = holdsToken(run) ? undefined : splitRunName({ run });
    const hint = meant
      ? `; if ${meant.recorder} is the recorder, give that as ${option('recorder')}, and ${meant.run} as ${option('run')}`
      : '';
    throw usage(
      `${option('run')} needs ${option('recorder')}, since any recorder can use any run name${hint}`,
    );
  }
  if (trust === undefined) {
    if (!unanchored && expect === undefined) {
      const step = subject === 'bundle' ? next.giveTrustOrAskLess : next.giveTrust;
      throw new VerifyError('no_trust_file', `no trust file says which log to believe; ${step}`);
    }
    refuseAny(NEED_A_SEAL, `there is no trust file to check a seal against; give ${option('trust')}`);
    return options;
  }

  if (trustFiles(trust).length === 0) throw usage(`${option('trust')} is an empty list; give a trust file`);
  const origins = [...new Set(trustedLogs(trust).map(({ key }) => key.name))];
  const listed = origins.map(quote).join(', ');
  if (origin !== undefined && !origins.includes(origin)) {
    const where = trustFiles(trust).length === 1 ? 'file, which lists' : 'files, which list';
    throw usage(`${option('origin')} ${quote(origin)} is not in the trust ${where} ${listed}`);
  }
  if (recorder !== undefined && origin === undefined && origins.length > 1) {
    throw usage(
      `${option('recorder')} needs ${option('origin')}, since each log names its own recorders; choose from ${listed}`,
    );
  }
  return options;
}

function respell(
  { origin, recorder, run, recorderKey, before, expect }: Demands,
  { option }: Wording,
): Demands {
  if (before !== undefined && !Number.isFinite(before)) throw usage(`${option('before')} is not a time`);
  const spelled = spelledByDigits(String(before));
  if (spelled !== undefined) {
    throw new VerifyError(
      'malformed_time',
      `\`before\` is in Unix milliseconds, but ${before} reads like a date; give Date.parse('${spelled}')`,
    );
  }
  const read = (name: Option, text: string | undefined, rule: string, parse: Parse): string | undefined => {
    if (text === undefined) return undefined;
    // The value is not quoted: it may be a private key or a token, given by mistake.
    return parse(text.trim()) ?? refuse(`${option(name)} must be ${rule}`);
  };
  const keys = demandedKeys({ recorderKey })?.map(
    (key) =>
      read('recorderKey', key, KEY_RULE, readKey) ?? refuse(`${option('recorderKey')} must be ${KEY_RULE}`),
  );
  if (keys?.length === 0)
    throw usage(`${option('recorderKey')} is an empty list; give a key, or leave it out`);
  return {
    origin: origin?.trim(),
    recorder: read('recorder', recorder?.toLowerCase(), RECORDER_NAME_RULE, matching(RECORDER_NAME)),
    run: read('run', run, RUN_NAME_RULE, matching(RUN_NAME)),
    recorderKey: keys,
    expect: read('expect', expect, 'a root: 64 hex digits', normaliseDigest),
  };
}

type Parse = (text: string) => string | undefined;

const matching = (pattern: RegExp) => (text: string) => (pattern.test(text) ? text : undefined);
const KEY_RULE = 'an Ed25519 public key: 32 bytes in base64';
const readKey: Parse = (text) => (fromBase64(text)?.length === 32 ? text : undefined);

export function demandedKeys({ recorderKey }: Pick<Demands, 'recorderKey'>): readonly string[] | undefined {
  return typeof recorderKey === 'string' ? [recorderKey] : recorderKey;
}

/** The readers of the trusted logs, or of the one with this origin. */
export function readersOf({ trust, log }: VerifyOptions, origin: string | undefined): DatedReader[] {
  const logs = trustedLogs(trust ?? []).filter(({ key }) => origin === undefined || key.name === origin);
  return [...new Set(logs.flatMap((trusted) => (typeof log === 'function' ? log(trusted) : log) ?? []))];
}

function usage(message: string): VerifyError {
  return new VerifyError('usage', message);
}

function refuse(message: string): never {
  throw usage(message);
}
