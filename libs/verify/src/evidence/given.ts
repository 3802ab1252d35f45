import type { BundleFiles } from '#bundle';

export interface GivenReceipt {
  readonly text: string;
  /** Its file name, for messages. */
  readonly name?: string;
  /** It was come upon, not named by the user, so the log may be asked for a seal that fits the demands better. */
  readonly found?: boolean;
}

/** The file of a run's mark proofs, as `export` writes it. */
export interface GivenMarkProofs {
  /** Its file name, for messages. */
  readonly name: string;
  readonly read: () => Promise<Uint8Array>;
}

/** A bundle, and what was found beside it. None of it is checked yet. */
export interface GivenBundle {
  /** What the report calls it. */
  readonly path: string;
  /** The folder's name, after those of the folders that it lies in. */
  readonly segments: readonly string[];
  readonly open: () => BundleFiles;
  readonly receipt?: GivenReceipt;
  readonly markProofs?: GivenMarkProofs;
  /** The bundles that are named as its erasures, by rising number. */
  readonly erasures?: readonly GivenBundle[];
}
