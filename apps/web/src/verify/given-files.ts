import { RECEIPT_EXTENSION } from '#anchor';
import { baseName, MANIFEST_FILE, STANDARD_NAMES, TRACE_FILE } from '#bundle';

export interface GivenBundle {
  readonly name: string;
  /** By path inside the bundle. */
  readonly files: ReadonlyMap<string, File>;
  readonly receipt?: File;
}

export interface Given {
  readonly bundles: readonly GivenBundle[];
  /** One that came alone. */
  readonly receipt?: File;
}

/** Any of these makes a folder a bundle, so that one that has lost its manifest fails and is not passed over. */
const SIGNS = new Set([MANIFEST_FILE, TRACE_FILE, STANDARD_NAMES.agent_trace_json]);
/** Mail and browsers may add `.txt`. */
const RECEIPT = /\.tlog-proof(?:\.txt)?$/i;

/**
 * Finds the bundles and receipts among files, by path. A trust file is never taken from them: whoever forged a
 * bundle would gladly pack one.
 */
export function sortFiles(files: ReadonlyMap<string, File>): Given {
  const marked = new Set([...files.keys()].filter((path) => SIGNS.has(baseName(path))).map(folderOf));
  const folders = new Map<string, Map<string, File>>();
  const receipts = new Map<string, File>();
  for (const [path, file] of files) {
    const folder = foldersAbove(path).find((above) => marked.has(above));
    // A bundle's files may come loose, with the receipt among them.
    if (!folder && RECEIPT.test(path)) receipts.set(path.replace(RECEIPT, RECEIPT_EXTENSION), file);
    else if (folder !== undefined) {
      folders.set(
        folder,
        (folders.get(folder) ?? new Map<string, File>()).set(path.slice(folder.length), file),
      );
    }
  }

  const only = receipts.size === 1 && folders.size <= 1 ? [...receipts.values()][0] : undefined;
  if (folders.size === 0 && only === undefined) throw new Error(whyNothing([...files.keys()], receipts.size));
  const bundles = [...folders].map(([folder, files]) => {
    const name = folder.slice(0, -1);
    return { name: name || 'loose files', files, receipt: only ?? receipts.get(name + RECEIPT_EXTENSION) };
  });
  return {
    bundles: bundles.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })),
    receipt: only,
  };
}

function whyNothing(paths: readonly string[], receipts: number): string {
  if (receipts > 1) return 'these are several receipts and no bundle; give the bundle’s folder';
  if (paths.some((path) => /\.(?:zip|tar|t?gz|7z)$/i.test(path))) {
    return 'an archive cannot be read here; unpack it, and give the folder';
  }
  return (
    `there is no bundle here: no folder has a ${MANIFEST_FILE} or a ${TRACE_FILE}. ` +
    'A trust file is taken only through “Choose a trust file”'
  );
}

/** With its closing slash; empty for the top. */
function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/') + 1);
}

/** The outermost first. */
function foldersAbove(path: string): string[] {
  return ['', ...Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index + 1))];
}
