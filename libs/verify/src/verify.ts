import { normaliseDigest } from '#anchor';
import type { BundleFiles, Inspection } from '#bundle';
import { buildVerdict } from './build-verdict.js';
import { checkOptions, type CheckedOptions, type VerifyOptions } from './options.js';
import { problemOf, VerifyError } from './problems/errors.js';
import { LIBRARY_WORDING } from './problems/wording.js';
import { readBundle } from './read-bundle.js';
import {
  checkDemands,
  checkFiles,
  checkMarks,
  checkRoot,
  checkSeal,
  failed,
  type Outcome,
  type Verification,
} from './steps.js';
import { checkValues } from './values/check.js';
import type { CountedErasure } from './values/erasures.js';
import type { Check, CheckName, Verdict } from './verdict.js';

/** A verdict, with the very records that it is about. */
export interface VerifiedReading {
  readonly verdict: Verdict;
  /** With its `records`. Absent if the bundle yields no root. */
  readonly bundle?: Inspection;
  /** Those that count, in the order given. */
  readonly erasures: readonly CountedErasure[];
  /** By digest, each value whose opening is gone and that one of them names. Any other that is gone is withheld. */
  readonly erased: ReadonlyMap<string, CountedErasure>;
}

type Step = readonly [CheckName, (state: Verification) => Outcome | Promise<Outcome>];

const STEPS: readonly Step[] = [
  ['files', checkFiles],
  ['root', checkRoot],
  ['seal', checkSeal],
  ['demands', checkDemands],
  ['marks', checkMarks],
];
const HIDDEN_RUN_STEPS: readonly Step[] = [
  ...STEPS,
  ['values', (state) => checkValues(state, bundleReading)],
];

/**
 * Checks a bundle against itself, its seal, the demands and its marks. Whatever the evidence, the result is a
 * verdict; a `VerifyError` is thrown only for options that are malformed or would go unchecked.
 */
export async function verifyBundle(files: BundleFiles, options: VerifyOptions): Promise<Verdict> {
  return bundleVerdict(files, checkOptions(options, 'bundle', LIBRARY_WORDING));
}

/** Checks that a root was sealed. That says nothing of any bundle. */
export async function verifyRoot(text: string, options: VerifyOptions): Promise<Verdict> {
  return rootVerdict(text, checkOptions(options, 'root', LIBRARY_WORDING));
}

/** `verifyBundle` for a front end, which checks the options with its own wording. */
export async function bundleVerdict(files: BundleFiles, options: CheckedOptions): Promise<Verdict> {
  return runSteps({ options, notes: [], ...(await readBundle(files, options, false)) });
}

/** `bundleVerdict` for whoever goes on to read the run. It keeps all the records in memory. */
export async function bundleReading(files: BundleFiles, options: CheckedOptions): Promise<VerifiedReading> {
  const state: Verification = { options, notes: [], ...(await readBundle(files, options, true)) };
  const verdict = await runSteps(state);
  const { bundle, values } = state;
  return { verdict, bundle, erasures: values?.counting ?? [], erased: values?.erased ?? new Map() };
}

/** The options must have been checked for a root. */
export async function rootVerdict(text: string, options: CheckedOptions): Promise<Verdict> {
  const root = normaliseDigest(text);
  if (root === undefined) throw new VerifyError('usage', 'a root is 64 hex digits');
  return runSteps({ options, notes: [], subject: { root } });
}

/** Every step runs, whatever the ones before it found, so that the verdict shows all that is wrong. */
async function runSteps(state: Verification): Promise<Verdict> {
  const checks: Check[] = [];
  for (const [name, step] of state.bundle?.hidden ? HIDDEN_RUN_STEPS : STEPS) {
    try {
      checks.push({ name, ...(await step(state)) });
    } catch (error) {
      checks.push({ name, ...failed([problemOf(error, state.options.wording)]) });
    }
  }
  return buildVerdict(state, checks);
}
