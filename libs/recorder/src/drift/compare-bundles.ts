import {
  BundleError,
  inspectBundle,
  orderByIndex,
  transcriptOf,
  type Inspection,
  type Transcript,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { Budget } from './align.js';
import { compareTranscripts, type DriftIssue } from './compare.js';
import { differencesBetween, type Difference, type DifferenceKind } from './differences.js';

export interface ComparedRun extends Pick<Inspection, 'kind' | 'root' | 'events' | 'intact'> {
  readonly bundle: string;
  /** The most severe finding, where it is not intact. */
  readonly problem?: string;
}

export interface Drift {
  readonly drifted: boolean;
  readonly a: ComparedRun;
  readonly b: ComparedRun;
  readonly settings: readonly Difference[];
  /** The earliest difference past the settings. */
  readonly first?: Difference;
  /** The earliest in a call. A model seldom thinks the same words twice, so this is often the one that matters. */
  readonly firstInCalls?: Difference;
  readonly counts: Partial<Record<DifferenceKind, number>>;
  /** False if the runs are too unlike to search for the fewest differences, so that `counts` may be too high. */
  readonly aligned: boolean;
  /** As Cogitator's drift report would list them. */
  readonly issues: readonly DriftIssue[];
}

/** A bundle that fails its own checks is compared too, since that shows what was edited. */
export async function compareBundles(pathOfA: string, pathOfB: string): Promise<Drift> {
  const [a, b] = [await read(pathOfA), await read(pathOfB)];
  const drifted = a.root !== b.root;
  const settings: Difference[] = [];
  const counts: Drift['counts'] = {};
  let first: Difference | undefined;
  let firstInCalls: Difference | undefined;
  const budget = new Budget();
  for (const difference of drifted ? differencesBetween(a.records!, b.records!, budget) : []) {
    counts[difference.kind] = (counts[difference.kind] ?? 0) + 1;
    if (difference.kind === 'setting') settings.push(difference);
    else first ??= difference;
    if (difference.call !== undefined) firstInCalls ??= difference;
  }
  const issues = compareTranscripts(transcript(a), transcript(b));
  return {
    drifted,
    a: summarise(pathOfA, a),
    b: summarise(pathOfB, b),
    settings,
    first,
    firstInCalls,
    counts,
    aligned: !budget.exhausted,
    issues,
  };
}

async function read(path: string): Promise<Inspection> {
  return inspectBundle(folderFiles(path), { records: true }).catch((error: unknown) => {
    throw error instanceof BundleError ? new BundleError(error.code, `${path}: ${error.message}`) : error;
  });
}

function summarise(bundle: string, { kind, root, events, intact, findings }: Inspection): ComparedRun {
  return { bundle, kind, root, events, intact, problem: intact ? undefined : findings[0]!.message };
}

function transcript({ agent = '', records }: Inspection): Transcript {
  const { meta, steps } = records!;
  return transcriptOf({ agent, meta }, orderByIndex(steps.flatMap(({ ops }) => ops)));
}
