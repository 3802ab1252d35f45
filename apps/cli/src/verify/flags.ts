import { parseTime, type VerifyOptions } from '#verify';
import { CliError } from '../output/failure.js';
import type { LogOptions } from '../flags/log-url.js';
import type { TimeoutOptions } from '../flags/options.js';
import type { OutputOptions } from '../output/print.js';
import { readFile } from '../files/read-file.js';
import type { ReceiptOptions } from '../flags/receipt-path.js';
import { findTrust, type TrustOptions } from '../flags/trust-file.js';
import { logReaders } from './log-readers.js';
import { flagOf } from './wording.js';

export interface VerifyFlags extends OutputOptions, LogOptions, TimeoutOptions, TrustOptions, ReceiptOptions {
  readonly offline?: boolean;
  readonly recorder?: string;
  readonly run?: string;
  readonly origin?: string;
  readonly recorderKey?: readonly string[];
  readonly before?: string;
  readonly policy?: string;
  readonly requireManifest?: boolean;
  readonly requireMarks?: boolean;
  readonly requireValues?: boolean;
  readonly expect?: string;
  readonly rootOnly?: boolean;
  readonly unanchored?: boolean;
  readonly witness?: string;
  readonly recomputeWitnessRoot?: boolean;
  readonly meta?: string;
  readonly trace?: string;
}

const COGITATOR_FLAGS = ['witness', 'recomputeWitnessRoot', 'meta', 'trace'];
const SHARED_FLAGS = ['expect', 'json', 'offline'];

/** Whether Cogitator's own check is asked for. It takes no path, and with `--expect` alone reads the current folder. */
export function choosesCogitator(paths: readonly string[], flags: VerifyFlags): boolean {
  const given = Object.keys(flags);
  const own = given.find((name) => COGITATOR_FLAGS.includes(name));
  const other = given.find((name) => !COGITATOR_FLAGS.includes(name) && !SHARED_FLAGS.includes(name));
  if (own === undefined) return paths.length === 0 && other === undefined && flags.expect !== undefined;
  if (other === undefined && paths.length === 0) return true;
  throw new CliError(
    'usage',
    `${other === undefined ? paths[0] : flagOf(other)} would go unchecked, since ${flagOf(own)} runs only ` +
      `Cogitator's own check; for the whole verdict drop ${flagOf(own)}, as in "holdfast verify <bundle>"`,
  );
}

/** All but the receipt, which each bundle has its own of. */
export function verifyOptions(flags: VerifyFlags): VerifyOptions {
  const { offline, recorder, run, origin, recorderKey, requireManifest, expect, rootOnly, unanchored } =
    flags;
  // HOLDFAST_TRUST may be set for other commands' sake, but a flag was typed for this one.
  const trust = unanchored && flags.trust === undefined ? undefined : findTrust(flags);
  const unused = (['receipt', 'receipts', 'log'] as const).find((name) => flags[name] !== undefined);
  if (unused !== undefined && trust === undefined && (unanchored || expect !== undefined)) {
    const cause = unanchored
      ? '--unanchored looks at no seal; drop one of the two'
      : 'there is no trust file; give --trust';
    throw new CliError('usage', `${flagOf(unused)} would go unchecked, since ${cause}`);
  }
  return {
    trust,
    log: trust && logReaders(flags, trust),
    offline,
    origin,
    recorder,
    run,
    recorderKey,
    before: flags.before === undefined ? undefined : parseTime(flags.before),
    policy: flags.policy === undefined ? undefined : readFile(flags.policy, 'the policy'),
    requireManifest,
    requireMarks: flags.requireMarks,
    requireValues: flags.requireValues,
    expect,
    rootOnly,
    unanchored,
  };
}
