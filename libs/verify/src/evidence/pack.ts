// What is handed over of one run, and the verdict that exactly those bytes get with no log.
import {
  erasureRunName,
  inspectBundle,
  memoryFiles,
  OPENINGS_FILE,
  showName,
  type BundleFiles,
} from '#bundle';
import type { Trust } from '#tlog';
import { MARK_PROOFS_EXTENSION } from '../marks/proofs-file.js';
import type { CheckedOptions } from '../options.js';
import { counted } from '../problems/describe.js';
import { findingProblem, problemOf } from '../problems/errors.js';
import type { Problem } from '../problems/problem.js';
import { erasureNumber } from '../values/erasures.js';
import type { Verdict } from '../verdict.js';
import { bundleVerdict } from '../verify.js';
import { claimOf, ignoreBundleError } from './claims.js';
import { gatherProofs, type Proofs } from './gather-proofs.js';
import type { GivenBundle } from './given.js';
import { readOwnFiles, type OwnFiles } from './own-files.js';

const MAX_NAMED = 5;

export interface PackedBundle extends Pick<Proofs, 'receipt' | 'markProofs'> {
  readonly source: GivenBundle;
  readonly files: ReadonlyMap<string, Uint8Array>;
  readonly verdict: Verdict;
  /** How many openings of hidden values it holds. */
  readonly inTheClear: number;
}

/** With no `standing`, nothing is amiss. */
export interface Omission extends Partial<Pick<Problem, 'code' | 'standing'>> {
  readonly bundle: string;
  readonly what: 'bundle' | 'erasure' | 'receipt' | 'marks' | 'files';
  readonly message: string;
}

type Gathered = OwnFiles & Proofs & { readonly source: GivenBundle; readonly open: GivenBundle['open'] };

/** The run comes first, then its logged erasures. The options must have a trust file. `segments` is where it will lie. */
export async function packRun(
  given: GivenBundle,
  checked: CheckedOptions,
  segments: readonly string[] = [],
): Promise<{ bundles: PackedBundle[]; omissions: Omission[] }> {
  const options = { ...checked, trust: checked.trust! };
  const omissions: Omission[] = [];
  const run = await gather(given, options, omissions, segments);
  if (run === undefined) return { bundles: [], omissions };
  if (run.lack) omissions.push(lackOf(run));

  const erasures: Gathered[] = [];
  const packedErasures: PackedBundle[] = [];
  for (const source of given.erasures ?? []) {
    const { recorder = options.recorder, run: name } = run.seal?.entry ?? {};
    const origin = run.seal?.checkpoint.origin ?? options.origin;
    const own = { ...options, origin, recorder, run: erasureRunName(name, erasureNumber(source)!) };
    const erasure = await gather(source, own, omissions);
    if (erasure?.lack) omissions.push(lackOf(erasure, erasure.receipt ? undefined : 'erasure'));
    if (erasure?.receipt === undefined) continue;
    erasures.push(erasure);
    packedErasures.push(await judge(erasure, [], { ...options, run: undefined }, omissions));
  }
  return { bundles: [await judge(run, erasures, options, omissions), ...packedErasures], omissions };
}

/** A bundle that cannot be read whole is left out whole: a part of it would look tampered with. */
async function gather(
  source: GivenBundle,
  options: CheckedOptions & { readonly trust: Trust },
  omissions: Omission[],
  segments: readonly string[] = [],
): Promise<Gathered | undefined> {
  let own: OwnFiles;
  try {
    own = await readOwnFiles(source.open(), segments);
    // It throws the cause.
    if (own.files.size === 0) await inspectBundle(source.open());
  } catch (error) {
    omissions.push(omission(source, 'bundle', source.path, problemOf(error, options.wording)));
    return undefined;
  }
  const open = (): BundleFiles => memoryFiles(own.files, segments);
  return { source, open, ...own, ...(await gatherProofs(source, await claimOf(open), options)) };
}

async function judge(
  gathered: Gathered,
  erasures: readonly Gathered[],
  options: CheckedOptions,
  omissions: Omission[],
): Promise<PackedBundle> {
  const { source, files, others } = gathered;
  const { open, receipt, markProofs } = asGiven(gathered);
  const own = { ...options, offline: true, receipt, markProofs, erasures: erasures.map(asGiven) };
  let verdict = await bundleVerdict(open(), own);
  // In a run that is not hidden, that file is like any other that the manifest does not list.
  if (verdict.unlisted?.includes(OPENINGS_FILE)) {
    files.delete(OPENINGS_FILE);
    others.push(OPENINGS_FILE);
    verdict = await bundleVerdict(open(), own);
  }
  if (others.length > 0) omissions.push(await otherFiles(gathered));
  const inTheClear = countLines(files.get(OPENINGS_FILE), verdict);
  return { source, files, receipt, markProofs: gathered.markProofs, verdict, inTheClear };
}

function asGiven({ source: { path, segments }, open, receipt, markProofs }: Gathered): GivenBundle {
  return {
    path,
    segments,
    open,
    receipt,
    markProofs: markProofs && { name: segments.at(-1) + MARK_PROOFS_EXTENSION, read: async () => markProofs },
  };
}

/** A false opening is as readable as a true one. */
function countLines(openings: Uint8Array | undefined, { ok, values }: Verdict): number {
  if (ok && values !== undefined) return values.shown;
  return new TextDecoder()
    .decode(openings)
    .split('\n')
    .filter((line) => line.trim() !== '').length;
}

/** Leaving a decoy out mends the bundle, which must not go unsaid. */
async function otherFiles({ source, others }: Gathered): Promise<Omission> {
  const more = others.length > MAX_NAMED ? ', …' : '';
  const named = others.slice(0, MAX_NAMED).map(showName).join(', ') + more;
  const what = `${counted(others.length, 'file')} in ${source.path} that its manifest does not list (${named})`;
  const inspection = await inspectBundle(source.open(), { rootOnly: true }).catch(ignoreBundleError);
  const decoy = inspection?.findings.find(({ code }) => code === 'decoy_file');
  return decoy
    ? omission(source, 'files', `${what}, with which the bundle fails`, findingProblem(decoy))
    : { bundle: source.path, what: 'files', message: what };
}

function lackOf({ source, lack }: Gathered, what: Omission['what'] = lack!.what): Omission {
  const thing =
    { receipt: 'the receipt of ', marks: 'the proofs of the marks of ' }[what as string] ?? 'the erasure ';
  return omission(source, what, thing + source.path, lack!.problem);
}

function omission({ path }: GivenBundle, what: Omission['what'], thing: string, problem: Problem): Omission {
  const { code, standing, message } = problem;
  return { bundle: path, what, code, standing, message: `${thing}: ${message}` };
}
