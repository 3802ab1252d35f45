import { lstatSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BundleError } from '../errors.js';
import { JOURNAL_FILE, MANIFEST_FILE, STANDARD_NAMES, TRACE_FILE } from '../manifest.js';
import { showName } from '../text.js';
import { ifPresent, listFolder, notFound } from './file-system.js';

const MAX_SEARCHED_ENTRIES = 1_000_000;

// A bundle that has lost its manifest must be found, so that it fails rather than being passed over.
const RUN_FILES = [
  MANIFEST_FILE,
  TRACE_FILE,
  STANDARD_NAMES.agent_trace_json,
  STANDARD_NAMES.tool_transcript_json,
];

/** Where the collector and the hooks keep their own files, beside their runs. Other users may be shut out. */
export const STATE_FOLDERS: readonly string[] = ['.collector', '.hooks'];

interface FindOptions {
  /** Told of each folder that is passed over although a run is being recorded there, or was. */
  readonly onUnsealed?: (folder: string) => void;
  /** Told of each state folder, or folder in one, that is passed over because it cannot be read. */
  readonly onUnreadableState?: (folder: string) => void;
}

/**
 * The path itself if it is a bundle, else the bundles beneath it at any depth, sorted. A link to a bundle
 * counts; other links are not followed. Throws `not_found`, or `not_a_bundle` when there is none.
 * A state folder is searched as far as it can be read, so that its name hides no bundle.
 */
export async function findBundles(
  path: string,
  { onUnsealed, onUnreadableState }: FindOptions = {},
): Promise<string[]> {
  const stats = ifPresent(path, () => statSync(path));
  if (stats === undefined) throw notFound(path);
  if (!stats.isDirectory()) {
    throw new BundleError(
      'not_a_bundle',
      `${showName(path)} is a file; give a bundle's folder, or a folder of bundles`,
    );
  }

  let entries = 0;
  const count = (): void => {
    if (++entries <= MAX_SEARCHED_ENTRIES) return;
    throw new BundleError(
      'too_large',
      `${showName(path)} holds more than ${MAX_SEARCHED_ENTRIES} files and folders, which is the limit; give a folder nearer to the bundles`,
    );
  };
  const search = (folder: string, inState: boolean): string[] => {
    if (containsAny(folder, RUN_FILES)) return [folder];
    const found = listFolder(folder, count).flatMap((entry) => {
      if (entry.name === JOURNAL_FILE) onUnsealed?.(folder);
      const child = join(folder, entry.name);
      const isState = inState || STATE_FOLDERS.includes(entry.name);
      try {
        if (entry.isDirectory()) return search(child, isState);
        return entry.isSymbolicLink() && containsAny(child, RUN_FILES) ? [child] : [];
      } catch (error) {
        if (!(isState && error instanceof BundleError && error.code === 'unreadable')) throw error;
        onUnreadableState?.(child);
        return [];
      }
    });
    return found.length === 0 && containsAny(folder, [STANDARD_NAMES.witness_root_txt]) ? [folder] : found;
  };

  const bundles = search(path, false).sort();
  if (bundles.length > 0) return bundles;
  throw new BundleError(
    'not_a_bundle',
    `there is no Cogitator bundle in ${showName(path)}: no folder there has a ${MANIFEST_FILE} or a ${TRACE_FILE}`,
  );
}

function containsAny(folder: string, names: readonly string[]): boolean {
  return names.some((name) =>
    ifPresent(folder, () => lstatSync(join(folder, name), { throwIfNoEntry: false })),
  );
}
