import { RUN_NAME, RUN_NAME_RULE, type ListedEntry } from '#anchor';
import type { Trust } from '#tlog';
import { checkOptions } from '../options.js';
import { VerifyError } from '../problems/errors.js';
import type { Wording } from '../problems/wording.js';

/** Which runs are audited. Times are Unix milliseconds. */
export interface Scope {
  readonly trust: Trust;
  readonly recorder: string;
  readonly origin?: string;
  readonly recorderKey?: string | readonly string[];
  readonly runPrefix?: string;
  readonly since?: number;
  readonly until?: number;
  /** A run whose missing values are all named by logged erasures fails nothing. */
  readonly allowErased?: boolean;
  readonly wording: Wording;
}

/** A run as the log has it. Each unnamed seal is a run of its own. */
export interface LoggedRun {
  readonly name?: string;
  seal?: ListedEntry;
  /** Its seal lies past the audited checkpoint, and is known from a receipt alone. */
  sealedLater?: boolean;
  readonly marks: ListedEntry[];
}

/** Throws unless the scope is well formed. Returns it in its one spelling. */
export function checkScope({
  runPrefix: prefix,
  since,
  until,
  allowErased,
  wording,
  ...demands
}: Scope): Scope {
  const { recorder, origin, recorderKey } = checkOptions(demands, 'bundle', wording);
  const { option } = wording;
  const runPrefix = prefix?.trim().replace(/\/+$/, '');
  if (runPrefix !== undefined && !RUN_NAME.test(runPrefix)) {
    throw new VerifyError('usage', `${option('runPrefix')} must be ${RUN_NAME_RULE}`);
  }
  if (!((since ?? -Infinity) < (until ?? Infinity))) {
    throw new VerifyError(
      'usage',
      `${option('since')} must be earlier than ${option('until')}; a date alone is the start of that day`,
    );
  }
  return {
    trust: demands.trust,
    recorder: recorder!,
    origin,
    recorderKey,
    runPrefix,
    since,
    until,
    allowErased,
    wording,
  };
}

export function hasPrefix(run: string | undefined, { runPrefix }: Scope): boolean {
  return runPrefix === undefined || (run?.startsWith(`${runPrefix}/`) ?? false);
}

/** By its seal or, if it has none, by the span of its marks. */
export function isInWindow(
  { seal, marks }: LoggedRun,
  { since = -Infinity, until = Infinity }: Scope,
): boolean {
  return (seal ?? marks.at(-1)!).entry.time >= since && (seal ?? marks[0]!).entry.time < until;
}
