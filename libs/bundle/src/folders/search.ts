// What counts as a bundle's folder, wherever it lies.
import { BundleError } from '../errors.js';
import { JOURNAL_FILE, MANIFEST_FILE, STANDARD_NAMES, TRACE_FILE } from '../manifest.js';
import { showName } from '../text.js';
import type { Folder } from './folder.js';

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

export interface SearchOptions {
  /** Told of each folder that is passed over although a run is being recorded there, or was. */
  readonly onUnsealed?: (folder: string) => void;
  /** Told of each state folder, or folder in one, that is passed over because it cannot be read. */
  readonly onUnreadableState?: (folder: string) => void;
  /** Told of each file, or link, that lies in no bundle. */
  readonly onFile?: (folder: Folder, name: string) => void;
}

/**
 * The folder itself if it is a bundle, else the bundles beneath it at any depth, sorted. A link to a bundle counts;
 * other links are not followed. A state folder is searched as far as it can be read, so that its name hides no bundle.
 */
export function searchFolder(
  top: Folder,
  { onUnsealed, onUnreadableState, onFile }: SearchOptions,
): Folder[] {
  const count = entryCounter(top);
  const search = (folder: Folder, inState: boolean): Folder[] => {
    if (isBundle(folder)) return [folder];
    const found = folder.list(count).flatMap(({ name, kind }) => {
      if (name === JOURNAL_FILE) onUnsealed?.(folder.path);
      const isState = inState || STATE_FOLDERS.includes(name);
      try {
        if (kind === 'folder') return search(folder.child(name), isState);
        if (kind === 'link' && isBundle(folder.child(name))) return [folder.child(name)];
      } catch (error) {
        if (!(isState && error instanceof BundleError && error.code === 'unreadable')) throw error;
        onUnreadableState?.(folder.pathOf(name));
        return [];
      }
      onFile?.(folder, name);
      return [];
    });
    return found.length === 0 && folder.has(STANDARD_NAMES.witness_root_txt) ? [folder] : found;
  };
  return search(top, false).sort(byPath);
}

export function byPath(a: Folder, b: Folder): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}

export function entryCounter({ path }: Folder): () => void {
  let entries = 0;
  return () => {
    if (++entries <= MAX_SEARCHED_ENTRIES) return;
    throw new BundleError(
      'too_large',
      `${showName(path)} holds more than ${MAX_SEARCHED_ENTRIES} files and folders, which is the limit; give a folder nearer to the bundles`,
    );
  };
}

export function noBundleIn(path: string): BundleError {
  return new BundleError(
    'not_a_bundle',
    `there is no Cogitator bundle in ${showName(path)}: no folder there has a ${MANIFEST_FILE} or a ${TRACE_FILE}`,
  );
}

function isBundle(folder: Folder): boolean {
  return RUN_FILES.some((name) => folder.has(name));
}
