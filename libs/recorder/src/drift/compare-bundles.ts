import {
  BundleError,
  inspectBundle,
  orderByIndex,
  transcriptOf,
  type Inspection,
  type RunRecords,
  type Transcript,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { Budget } from './align.js';
import { compareTranscripts, type DriftIssue } from './compare.js';
import { differencesBetween, type Difference, type DifferenceKind } from './differences.js';
import { openRuns, WITHHELD } from './opened-runs.js';

export interface ComparedRun extends Pick<Inspection, 'kind' | 'root' | 'events' | 'intact'> {
  readonly bundle: string;
  /** The most severe finding, where it is not intact. */
  readonly problem?: string;
}

export interface Drift {
  /** Null if they are the same as far as can be seen, and the rest is withheld. */
  readonly drifted: boolean | null;
  /** How many hidden values are withheld or erased in either run, if any are. */
  readonly withheld?: number;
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
  const opened = openRuns(a.records!, b.records!);
  const settings: Difference[] = [];
  const counts: Drift['counts'] = {};
  let first: Difference | undefined;
  let firstInCalls: Difference | undefined;
  const budget = new Budget();
  for (const difference of a.root === b.root ? [] : differencesBetween(opened.a, opened.b, budget)) {
    if (!opened.isComparable && isOfWithheld(difference)) continue;
    counts[difference.kind] = (counts[difference.kind] ?? 0) + 1;
    if (difference.kind === 'setting') settings.push(difference);
    else first ??= difference;
    if (difference.call !== undefined) firstInCalls ??= difference;
  }
  const issues = compareTranscripts(transcript(a, opened.a), transcript(b, opened.b));
  const isHidden = (a.hidden ?? b.hidden) !== undefined;
  const differs = isHidden ? Object.keys(counts).length > 0 : a.root !== b.root;
  return {
    drifted: differs || (opened.isComparable ? false : null),
    withheld: opened.withheld || undefined,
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

/** Where one run has further calls, what is withheld meets a value, which it may well equal. */
function isOfWithheld({ before, after }: Difference): boolean {
  return before !== null && after !== null && [before, after].includes(JSON.stringify(WITHHELD));
}

async function read(path: string): Promise<Inspection> {
  return inspectBundle(folderFiles(path), { records: true }).catch((error: unknown) => {
    throw error instanceof BundleError ? new BundleError(error.code, `${path}: ${error.message}`) : error;
  });
}

function summarise(bundle: string, { kind, root, events, intact, findings }: Inspection): ComparedRun {
  return { bundle, kind, root, events, intact, problem: intact ? undefined : findings[0]!.message };
}

function transcript({ agent = '' }: Inspection, { meta, steps }: RunRecords): Transcript {
  return transcriptOf({ agent, meta }, orderByIndex(steps.flatMap(({ ops }) => ops)));
}
