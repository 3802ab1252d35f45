// The files that are a bundle's own, also where the bundle fails its checks.
import {
  BundleError,
  inspectBundle,
  memoryFiles,
  MANIFEST_FILE,
  OPENINGS_FILE,
  ROLES,
  showName,
  STANDARD_NAMES,
  TRACE_FILE,
  type BundleFiles,
} from '#bundle';
import { ignoreBundleError } from './claims.js';

export interface OwnFiles {
  /** Those that the manifest names, and any openings, by their plain path. */
  readonly files: Map<string, Uint8Array>;
  readonly others: string[];
}

/**
 * What is missing or unsafe is left out, so that a copy fails as the bundle does. Throws if a file cannot be read, or
 * if only the copy would fail. `segments` is where the copy will lie.
 */
export async function readOwnFiles(bundle: BundleFiles, segments: readonly string[]): Promise<OwnFiles> {
  let indirect: string | undefined;
  const files = new Map<string, Uint8Array>();
  const targets = new Set<string>();
  const take = async (named: string): Promise<Uint8Array | undefined> => {
    try {
      const path = await bundle.resolve(named);
      if (path === undefined) return undefined;
      const bytes = await bundle.read(path);
      // A link's content goes under the link's name.
      files.set(/^[^/]+$/.test(named) ? named : path, bytes);
      targets.add(path);
      if (path !== named) indirect ??= named;
      return bytes;
    } catch (error) {
      if (error instanceof BundleError && error.code === 'unsafe_path') return undefined;
      throw error;
    }
  };

  const manifest = await take(MANIFEST_FILE);
  const isTrace = manifest === undefined && (await take(TRACE_FILE)) !== undefined;
  const names = isTrace
    ? [STANDARD_NAMES.meta_json, STANDARD_NAMES.witness_root_txt]
    : [...(pathsIn(manifest) ?? Object.values(STANDARD_NAMES)), OPENINGS_FILE];
  for (const name of new Set(names)) await take(name);
  if (indirect !== undefined && !(await isIntact(memoryFiles(files, segments))) && (await isIntact(bundle))) {
    throw new BundleError(
      'unreadable',
      `it is intact, but a copy would not be, since a path such as ${showName(indirect)} depends on a link or on a folder's name; hand over the folder itself`,
    );
  }
  const others = (await bundle.list()).filter((path) => !files.has(path) && !targets.has(path));
  return { files, others: others.sort() };
}

async function isIntact(files: BundleFiles): Promise<boolean> {
  return (await inspectBundle(files).catch(ignoreBundleError))?.intact === true;
}

/** Leniently, since a manifest that is refused is evidence too. */
function pathsIn(manifest: Uint8Array | undefined): string[] | undefined {
  try {
    const members = JSON.parse(new TextDecoder().decode(manifest)) as Record<string, unknown>;
    return ROLES.map((role) => members[role]).filter((path) => typeof path === 'string');
  } catch {
    return undefined;
  }
}
