import { existsSync, realpathSync } from 'node:fs';
import { dirname, sep } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import {
  MARK_PROOFS_EXTENSION,
  packRun,
  type CheckedOptions,
  type FoundBundle,
  type Omission,
  type PackedBundle,
} from '#verify';
import { requireTrust } from '../flags/trust-file.js';
import { CliError } from '../output/failure.js';
import { Progress } from '../output/progress.js';
import { findBundleSubjects } from '../verify/evidence.js';
import type { VerifyFlags } from '../verify/flags.js';
import { EXIT_STATUSES } from '../verify/run.js';
import { erasurePath, zipPaths } from './layout.js';
import { report, type Exported } from './report.js';
import { checkNewZip, writeEvidenceZip, type ZipEntry } from './write-zip.js';

export interface ExportFlags extends VerifyFlags {
  readonly out: string;
  readonly force?: boolean;
}

export async function exportZip(paths: readonly string[], flags: ExportFlags): Promise<void> {
  const { out, force: replace = false } = flags;
  checkNewZip(out, { replace });
  requireTrust(flags);
  const { subjects, options, passedOver, unreadZips } = await findBundleSubjects(paths, flags);
  const bundles = withoutErasures(subjects.map(({ bundle }) => bundle));
  refuseInside(out, bundles);

  const exported: Exported[] = [];
  const omissions: Omission[] = [];
  await writeEvidenceZip(out, entriesOf(bundles, options, exported, omissions), { replace });
  report({ out, exported, omissions, passedOver, unreadZips }, flags);
}

/** One run is in memory at a time. */
async function* entriesOf(
  bundles: readonly FoundBundle[],
  options: CheckedOptions,
  exported: Exported[],
  omissions: Omission[],
): AsyncGenerator<ZipEntry> {
  const progress = new Progress('exporting', bundles.length);
  const runPaths = zipPaths(bundles);
  for (const [i, bundle] of bundles.entries()) {
    const run = await packRun(bundle, options, runPaths[i]!.split('/'));
    for (const omission of run.omissions) omissions.push(omission);
    for (const packed of run.bundles) {
      const { source, verdict, inTheClear } = packed;
      const path = source === bundle ? runPaths[i]! : erasurePath(runPaths[i]!, source);
      yield* bundleEntries(path, packed);
      exported.push({ name: source.path, path, verdict, inTheClear });
    }
    progress.advance();
  }
  if (exported.length > 0) return;
  const { code, message, standing } = omissions[0]!;
  throw Object.assign(new Error(`nothing was exported: ${message}`), {
    code,
    exitStatus: EXIT_STATUSES[standing!],
  });
}

function* bundleEntries(path: string, { files, receipt, markProofs }: PackedBundle): Generator<ZipEntry> {
  for (const [name, bytes] of files) yield [`${path}/${name}`, bytes];
  if (receipt) yield [path + RECEIPT_EXTENSION, Buffer.from(receipt.text)];
  if (markProofs) yield [path + MARK_PROOFS_EXTENSION, markProofs];
}

/** An erasure goes with its run. */
function withoutErasures(bundles: readonly FoundBundle[]): FoundBundle[] {
  const identity = ({ path, isOnDisk }: FoundBundle): string =>
    isOnDisk && existsSync(path) ? realpathSync(path) : path;
  const erasures = new Set(bundles.flatMap(({ erasures = [] }) => erasures.map(identity)));
  return bundles.filter((bundle) => bundle.erasures !== undefined || !erasures.has(identity(bundle)));
}

function refuseInside(out: string, bundles: readonly FoundBundle[]): void {
  if (!existsSync(dirname(out))) return;
  const folder = realpathSync(dirname(out)) + sep;
  const around = bundles.find(
    ({ path, isOnDisk }) => isOnDisk && folder.startsWith(realpathSync(path) + sep),
  );
  if (around !== undefined)
    throw new CliError('usage', `--out ${out} lies inside the bundle ${around.path}; give a path outside it`);
}
