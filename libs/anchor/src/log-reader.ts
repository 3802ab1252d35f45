import type { Entry } from './entry.js';
import type { Receipt } from './receipt.js';

/** Narrows the seals of a root. A member that is left out matches any seal. */
export interface SealQuery {
  readonly root: string;
  readonly recorder?: string;
  readonly run?: string;
  readonly manifest?: string;
}

/** Selects entries by any of `root`, `recorder` and `run`. A run's name alone is looked up under every recorder. */
export interface EntryQuery {
  readonly root?: string;
  readonly recorder?: string;
  readonly run?: string;
  /** Only entries with a higher index. */
  readonly after?: number;
  /** At most 1,000. */
  readonly limit?: number;
}

export interface ListedEntry {
  readonly index: number;
  readonly entry: Entry;
}

export interface EntryPage {
  /** By rising index, unless the newest were asked for first. */
  readonly entries: readonly ListedEntry[];
  /** The `after` of the next page or, newest first, its `before`; absent on the last. */
  readonly next?: number;
}

/**
 * Read access to one log. Nothing it returns is believed: the caller proves it against a trust file.
 * `undefined` means that the log says there is no such thing. A reader that gets no answer throws `LogUnavailableError`.
 */
export interface LogReader {
  /** The earliest seal that matches. */
  findSeal(query: SealQuery): Promise<Receipt | undefined>;
  listEntries(query: EntryQuery): Promise<EntryPage>;
  readEntry(index: number): Promise<Receipt | undefined>;
  /** The RFC 6962 proof from one tree size to another, 0 < from < to; `undefined` if the log is smaller than `to`. */
  readConsistency(from: number, to: number): Promise<readonly Uint8Array[] | undefined>;
}

/** `log_unreachable`: no reply, or 429 or 5xx. `log_unreadable`: a reply that is not the log's API. */
export type LogUnavailableCode = 'log_unreachable' | 'log_unreadable';

/** The log gave no usable answer. That is evidence neither for nor against anything. */
export class LogUnavailableError extends Error {
  override readonly name = 'LogUnavailableError';

  constructor(
    readonly code: LogUnavailableCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
