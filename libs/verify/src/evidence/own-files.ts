// The files that are a bundle's own, also where the bundle fails its checks.
import {
  BundleError,
  MANIFEST_FILE,
  OPENINGS_FILE,
  ROLES,
  STANDARD_NAMES,
  TRACE_FILE,
  type BundleFiles,
} from '#bundle';

export interface OwnFiles {
  /** Those that the manifest names, and any openings, by their plain path. */
  readonly files: Map<string, Uint8Array>;
  readonly others: string[];
}

/** What is missing or unsafe is left out, so that a copy fails as the bundle does. Throws if a file cannot be read. */
export async function readOwnFiles(bundle: BundleFiles): Promise<OwnFiles> {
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
  const others = (await bundle.list()).filter((path) => !files.has(path) && !targets.has(path));
  return { files, others: others.sort() };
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
