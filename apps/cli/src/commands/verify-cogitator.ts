// `verify` under Cogitator's own flags, so that a script written for `cogitator verify` runs unchanged.
import { statSync } from 'node:fs';
import {
  BundleError,
  checkConsistency,
  decodeUtf8,
  MAX_FILE_BYTES,
  recomputeRoot,
  recomputeTraceRoot,
  STANDARD_NAMES,
  TRACE_FILE,
  trimWhiteSpace,
  prefixErrors,
  type NamedBytes,
} from '#bundle';
import { folderFiles, notFound, readNamedFile, readRegularFile } from '#bundle/node';
import { CliError, describeFailure, ExitStatus } from '../output/failure.js';
import { finish, escapeControls, type OutputOptions } from '../output/print.js';

export interface CogitatorOptions extends OutputOptions {
  readonly witness?: string;
  readonly recomputeWitnessRoot?: boolean;
  readonly expect?: string;
  readonly meta?: string;
  readonly trace?: string;
}

interface Verdict {
  readonly lines: readonly string[];
  readonly json?: object;
  readonly failure?: { readonly code: string; readonly message: string };
}

/** Prints the verdict and returns the exit status: as in Cogitator, 1 for every failure. Writes no file. */
export async function verifyCogitator(options: CogitatorOptions): Promise<ExitStatus> {
  const folder = isFolder(options.witness) ? options.witness : undefined;
  if (folder !== undefined && (options.meta ?? options.trace) !== undefined) {
    throw new CliError(
      'usage',
      '--meta and --trace would go unchecked, since --witness names a folder; leave them out, or give --witness the root file',
    );
  }
  const { lines, json, failure } = await decide(folder, options).catch((error: unknown): Verdict => {
    if (!(error instanceof BundleError || error instanceof CliError)) throw error;
    const { code, message } = describeFailure(error);
    return { lines: [], failure: { code, message } };
  });
  const exitStatus = failure ? ExitStatus.checkFailed : ExitStatus.ok;
  finish({ exitStatus, json: { ...failure, ...json }, lines }, options);
  if (failure) process.stderr.write(`Error: ${escapeControls(failure.message)}\n`);
  return exitStatus;
}

async function decide(folder: string | undefined, options: CogitatorOptions): Promise<Verdict> {
  if (options.recomputeWitnessRoot) {
    if (folder !== undefined) return verifyRoot(folder, options.expect);
    throw new CliError('usage', "--recompute-witness-root needs --witness to name a bundle's folder");
  }
  if (folder === undefined) return verifyTrace(options);
  if (options.expect === undefined) return verifyFileHashes(folder);
  throw new CliError(
    'usage',
    '--expect with a --witness folder needs --recompute-witness-root; add that flag',
  );
}

async function verifyFileHashes(folder: string): Promise<Verdict> {
  const { issues, expected, actual } = await checkConsistency(folderFiles(folder));
  const verified = issues.length === 0;
  return {
    lines: [
      `Verification: verified=${verified} issues=${issues.length} bundle_hash_expected=${expected} bundle_hash_actual=${actual}`,
      ...issues,
    ],
    json: { verified, issues, bundle_hash_expected: expected, bundle_hash_actual: actual },
    failure: verified ? undefined : { code: 'file_changed', message: 'witness bundle verification failed' },
  };
}

async function verifyRoot(folder: string, expect: string | undefined): Promise<Verdict> {
  const { expected, computed } = await recomputeRoot(folderFiles(folder), expect);
  const matched = expected === computed;
  return {
    lines: [`Recomputed witness_root: matched=${matched} expected=${expected} computed=${computed}`],
    json: { matched, expected, computed },
    failure: matched ? undefined : { code: 'root_mismatch', message: 'recomputed witness_root mismatch' },
  };
}

function verifyTrace({ witness, expect, meta, trace }: CogitatorOptions): Verdict {
  const expected = trimWhiteSpace(expect ?? readRootFile(witness));
  const computed = recomputeTraceRoot(read(meta, STANDARD_NAMES.meta_json), read(trace, TRACE_FILE));
  const json = { matched: expected === computed, expected, computed };
  if (json.matched) return { lines: [`Verified witness_root=${computed}`], json };
  const message = `witness_root mismatch: expected ${expected}, computed ${computed}`;
  return { lines: [], json, failure: { code: 'root_mismatch', message } };
}

function readRootFile(path: string | undefined): string {
  if (path === undefined)
    throw new CliError('usage', 'there is no root to compare with; give --expect or --witness');
  const { bytes } = read(path, path);
  return prefixErrors(path, () => decodeUtf8(bytes));
}

/** Only a file that the user named may be a pipe. */
function read(named: string | undefined, fallback: string): NamedBytes {
  const name = named ?? fallback;
  const bytes = (named === undefined ? readRegularFile : readNamedFile)(name, { maxBytes: MAX_FILE_BYTES });
  if (bytes === undefined) throw notFound(name);
  return { name, bytes };
}

function isFolder(path: string | undefined): boolean {
  try {
    return path !== undefined && statSync(path).isDirectory();
  } catch {
    // Reading it as a root file will name the cause.
    return false;
  }
}
