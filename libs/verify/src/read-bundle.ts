import { inspectBundle, JOURNAL_FILE, MANIFEST_FILE, type BundleFiles, type Inspection } from '#bundle';
import { changesOf } from './changed-files.js';
import type { Demands } from './options.js';
import { problemOf, toProblem } from './problems/errors.js';
import type { Problem } from './problems/problem.js';
import type { Subject } from './seal/compare-seal.js';

export interface BundleReading {
  /** Absent if the bundle yields no root; `unreadable` then says why. */
  readonly subject?: Subject;
  readonly unreadable?: Problem;
  readonly bundle?: Inspection;
  readonly manifestBytes?: Uint8Array;
  /** The harmless cause, if any, of each changed file. */
  readonly changes?: ReadonlyMap<string, string | undefined>;
}

export async function readBundle(
  files: BundleFiles,
  { rootOnly }: Demands,
  records: boolean,
): Promise<BundleReading> {
  try {
    // The manifest's bytes are kept as they pass, to explain a seal of another manifest without reading it twice.
    const manifestPath = await files.resolve(MANIFEST_FILE);
    let manifestBytes: Uint8Array | undefined;
    const watched: BundleFiles = {
      resolve: (path) => files.resolve(path),
      list: () => files.list(),
      read: async (path) =>
        path === manifestPath ? (manifestBytes = await files.read(path)) : files.read(path),
    };
    const bundle = await inspectBundle(watched, { rootOnly, records });
    const { root, claimedRoot, manifestHash } = bundle;
    const subject = {
      root,
      statedRoot: claimedRoot,
      files: rootOnly ? undefined : { manifest: manifestHash },
    };
    return { bundle, subject, manifestBytes, changes: await changesOf(files, bundle, manifestBytes) };
  } catch (error) {
    return { unreadable: await unreadableProblem(error, () => files) };
  }
}

/** Why a bundle could not be read. A recorder writes the manifest last, so a journal without one is no tampering. */
export async function unreadableProblem(error: unknown, open: () => BundleFiles): Promise<Problem> {
  const problem = problemOf(error);
  try {
    const files = open();
    if (
      (await files.resolve(MANIFEST_FILE)) !== undefined ||
      (await files.resolve(JOURNAL_FILE)) === undefined
    )
      return problem;
  } catch (second) {
    problemOf(second);
    return problem;
  }
  return toProblem({ kind: 'not_sealed' });
}
