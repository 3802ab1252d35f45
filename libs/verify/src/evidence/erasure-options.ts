import { inspectBundle, readErasure } from '#bundle';
import type { CheckedOptions } from '../options.js';
import { ignoreBundleError } from './claims.js';
import type { GivenBundle } from './given.js';

/**
 * For a bundle that is named as an erasure of a run that is verified too: the expected root and the policy are the
 * run's. The name alone frees it of neither, or any run could escape them by it.
 */
export async function erasureOptions(
  { open }: GivenBundle,
  options: CheckedOptions,
): Promise<CheckedOptions> {
  if (options.expect === undefined && options.policy === undefined) return options;
  const records = (await inspectBundle(open(), { records: true }).catch(ignoreBundleError))?.records;
  return records && readErasure(records) ? { ...options, expect: undefined, policy: undefined } : options;
}
