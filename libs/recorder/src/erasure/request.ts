// What `eraseValues` is asked, and what it answers.
import type { LogClientOptions } from '#client';
import type { CheckedOptions, PlainPlace, Selectors, Standing } from '#verify';

export interface ValueSelectors extends Omit<Selectors, 'labels' | 'refused'> {
  readonly all?: boolean;
  /** With neither this nor `wholeWords`, a text that is ambiguous is refused. */
  readonly partsOfWords?: boolean;
}

/** It takes one kind of selector, of which several add up. */
export interface EraseRequest extends ValueSelectors {
  /** It is kept for good, in plain text. */
  readonly reason: string;
  readonly dryRun?: boolean;
  /** Also erase from a run that has no seal. Its erasure gets none either. */
  readonly unanchored?: boolean;
  /** The folder of the receipts, if they do not lie beside their bundles. */
  readonly receipts?: string;
  /** How to verify a run and its erasures. Absent if there is no trust file. */
  readonly verify?: CheckedOptions;
  /** The log and the credential. It is called once, and only if an erasure has to be sealed. */
  readonly recorder: () => LogClientOptions;
  /** Told how many of the runs with selected values have been dealt with. */
  readonly onProgress?: (done: number, total: number) => void;
}

export interface ErasedRun {
  readonly bundle: string;
  readonly root: string;
  /** The calls and steps that were selected, by name. */
  readonly items: readonly string[];
  /** Those of them in which a text to match is only part of a longer word. */
  readonly partOfWord: readonly string[];
  /** How many openings were destroyed, or in a dry run would be. */
  readonly destroyed: number;
  /** How many more of the selected values had no opening left. */
  readonly alreadyGone: number;
  /** Those that name the selected values. One with no `index` is not in a log. */
  readonly erasures: readonly {
    readonly bundle: string;
    readonly index?: number;
    readonly created: boolean;
  }[];
  /** The names under which the log has erasures of this run that are not here. */
  readonly erasuresElsewhere: readonly string[];
}

/** A place that keeps what was to be erased, or may. */
export interface Remainder {
  readonly path: string;
  readonly kind:
    | Exclude<PlainPlace['place'], 'value'>
    | 'not_hidden'
    | 'name'
    | 'metadata'
    | 'erasure_reason'
    | 'unsealed'
    | 'file'
    | 'zip'
    | 'hard_link'
    | 'failed';
  /** False where it could not be told. */
  readonly isCertain: boolean;
  /** A cause, or for a hard link the number of the inode. */
  readonly detail?: string;
}

export interface EraseReport {
  /** How many runs were looked at. */
  readonly searched: number;
  /** The texts to match that are in no value, numbered from 1. Each is mistyped, or was erased before. */
  readonly unmatched: readonly number[];
  readonly erased: readonly ErasedRun[];
  /** The items that have a text only as part of a longer word, and that `wholeWords` left alone. */
  readonly left: readonly { readonly bundle: string; readonly items: readonly string[] }[];
  /** With texts to match: the erasures with this very reason that were here before, and whose values are all gone. */
  readonly earlier: readonly { readonly bundle: string; readonly values: number }[];
  /** Whether the work takes the log and a credential, which a dry run does not try. */
  readonly needsLog: boolean;
  /** These runs keep their openings. */
  readonly failed: readonly { readonly bundle: string; readonly error: unknown }[];
  readonly remains: readonly Remainder[];
}

export type ErasureErrorCode =
  | 'usage'
  | 'no_match'
  | 'ambiguous_match'
  | 'not_hidden'
  | 'not_anchored'
  | 'no_trust_file'
  | 'wrong_log'
  | 'bundle_not_intact'
  | 'bundle_in_use'
  | 'erasure_not_counted'
  | 'values_remain'
  | 'file_exists'
  | 'unwritable_file';

/** A refusal to erase or to disclose. */
export class ErasureError extends Error {
  override readonly name = 'ErasureError';

  constructor(
    readonly code: ErasureErrorCode,
    message: string,
    readonly standing: Standing = 'wrong_use',
  ) {
    super(message);
  }
}
