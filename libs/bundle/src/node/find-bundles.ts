import { statSync } from 'node:fs';
import { noBundleIn, searchFolder, type SearchOptions } from '../folders/search.js';
import { DiskFolder } from './disk-folder.js';
import { ifPresent, needsFolder, notFound } from './file-system.js';

/**
 * The path itself if it is a bundle, else the bundles beneath it at any depth, sorted. A link to a bundle
 * counts; other links are not followed. Throws `not_found`, or `not_a_bundle` when there is none.
 */
export async function findBundles(
  path: string,
  options: Pick<SearchOptions, 'onUnsealed' | 'onUnreadableState'> = {},
): Promise<string[]> {
  if (!isFolder(path)) throw needsFolder(path, "a bundle's folder, or a folder of bundles");
  const bundles = searchFolder(new DiskFolder(path), options);
  if (bundles.length === 0) throw noBundleIn(path);
  return bundles.map((folder) => folder.path);
}

/** Throws `not_found` if nothing is there. */
export function isFolder(path: string): boolean {
  const stats = ifPresent(path, () => statSync(path));
  if (stats === undefined) throw notFound(path);
  return stats.isDirectory();
}
