import type { BundleFiles } from '#bundle';
import type { GivenMarkProofs, GivenReceipt } from '../options.js';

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
