// A checkout or an editor changes many files in one way, which takes one sentence to say.
import { baseName, causeOfChange, MANIFEST_FILE, showName, type BundleFiles, type Inspection } from '#bundle';
import { problemOf } from './problems/errors.js';
import type { Problem } from './problems/problem.js';

const FILES_NAMED = 3;

export interface CommonChange {
  /** As it is said of one file. */
  readonly change: string;
  readonly files: readonly string[];
  readonly isLineEnds: boolean;
}

/** For each changed file, the accident whose undoing gives back the manifest's hash, if there is one. */
export async function changesOf(
  files: BundleFiles,
  { findings }: Inspection,
  manifest: Uint8Array | undefined,
): Promise<ReadonlyMap<string, string | undefined>> {
  const changed = findings.flatMap(({ code, file }) => (code === 'file_changed' && file ? [file] : []));
  const changes = new Map<string, string | undefined>();
  if (changed.length === 0 || manifest === undefined) return changes;
  // The inspection has parsed it already, and more strictly.
  const listed = JSON.parse(new TextDecoder().decode(manifest)) as {
    artifact_hashes: Record<string, string>;
  };
  for (const file of changed) {
    const bytes = await files.read(file).catch((error: unknown) => void problemOf(error));
    changes.set(file, bytes && causeOfChange(bytes, listed.artifact_hashes[baseName(file)]!));
  }
  return changes;
}

/** Defined if one harmless change explains all these problems. */
export function commonChange(problems: readonly Problem[]): CommonChange | undefined {
  const [change, ...others] = problems.map(({ detail }) =>
    detail?.kind === 'finding' || detail?.kind === 'manifest_mismatch' ? detail.change : undefined,
  );
  if (change === undefined || others.some((other) => other !== change)) return undefined;
  const files = problems.map(({ detail }) => (detail?.kind === 'finding' ? detail.file! : MANIFEST_FILE));
  return { change, files, isLineEnds: change.includes('CRLF') };
}

export function describeChange({ change, files, isLineEnds }: CommonChange): string {
  const rest = files.length > FILES_NAMED ? ', …' : '';
  const which = `${files.length} files (${files.slice(0, FILES_NAMED).map(showName).join(', ')}${rest})`;
  return isLineEnds
    ? `the line ends of ${which} were changed from LF to CRLF, as a Git checkout on Windows does`
    : `${which} differ in the same way: in each, ${change}`;
}
