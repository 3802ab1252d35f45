import { causeOfChange, hashFile, type Finding, type Inspection } from '#bundle';
import { proveMarks } from './marks/check.js';
import type { CheckedOptions } from './options.js';
import { describeReceipt } from './problems/describe-log.js';
import { counted } from './problems/describe.js';
import { findingProblem, toProblem } from './problems/errors.js';
import type { Problem, ProblemDetail } from './problems/problem.js';
import type { BundleReading } from './read-bundle.js';
import { sealMismatch, unmetDemands } from './seal/compare-seal.js';
import { findSeal, type FoundEntry } from './seal/find-seal.js';
import { dateProblem, formatTime } from './time.js';
import type { CountedErasure, JudgedErasures } from './values/erasures.js';
import type { Check, MarkFacts, ValueCounts } from './verdict.js';

/** What the steps of one verification know, and add to. */
export interface Verification extends BundleReading {
  readonly options: CheckedOptions;
  readonly notes: string[];
  /** Set once an entry is proved and is a seal of the subject. */
  seal?: FoundEntry;
  marks?: MarkFacts;
  /** How many marks were signed by a key that was not demanded. */
  otherKeys?: number;
  /** Of a hidden run. */
  values?: JudgedErasures & { erased: ReadonlyMap<string, CountedErasure>; counts: ValueCounts };
}

export type Outcome = Omit<Check, 'name'>;

export const passed = (summary: string): Outcome => ({ status: 'passed', summary, problems: [] });
const skipped = (summary: string): Outcome => ({ status: 'skipped', summary, problems: [] });

export function failed(problems: readonly Problem[]): Outcome {
  return { status: problems.some(({ standing }) => standing === 'against') ? 'failed' : 'unknown', problems };
}

export function checkFiles({ bundle, options, unreadable, notes, changes }: Verification): Outcome {
  if (bundle === undefined)
    return skipped(unreadable ? 'the bundle could not be read' : 'a bare root has no files');
  notes.push(...bundle.findings.filter(({ scope }) => scope === 'note').map(({ message }) => message));
  const problems = problemsIn(bundle, 'files', changes);
  if (problems.length > 0) return failed(problems);
  if (bundle.kind === 'trace') return skipped('a trace bundle has no manifest');
  return options.rootOnly
    ? skipped(options.wording.skipped.rootOnly)
    : passed('each has the hash that the manifest gives');
}

export function checkRoot({ bundle, unreadable }: Verification): Outcome {
  if (unreadable !== undefined) return failed([unreadable]);
  if (bundle === undefined) return skipped('it was given, not recomputed');
  const problems = problemsIn(bundle, 'run');
  return problems.length > 0
    ? failed(problems)
    : passed(`recomputed from ${counted(bundle.events, 'event')}`);
}

export async function checkSeal(state: Verification): Promise<Outcome> {
  const { subject, options, manifestBytes, notes } = state;
  const { trust, receipt, wording } = options;
  if (trust === undefined)
    return skipped(options.unanchored ? wording.skipped.unanchored : 'there is no trust file');
  if (subject === undefined) return skipped('there is no root to look for');

  const found = await findSeal(subject, { ...options, trust });
  notes.push(...found.notes);
  const { source } = found;
  const { index, entry, checkpoint } = found.entry;
  const mismatch = sealMismatch(found.entry, subject);
  if (mismatch !== undefined) {
    const change =
      mismatch.kind === 'manifest_mismatch' && manifestBytes && causeOfChange(manifestBytes, entry.manifest!);
    const name = source === 'receipt' ? receipt!.name : undefined;
    return failed([toProblem({ ...mismatch, source, receipt: name, ...(change && { change }) }, wording)]);
  }

  state.seal = found;
  const misdated = dateProblem(found.entry, checkpoint.witnessedAt);
  if (misdated !== undefined) return failed([misdated]);
  const provedBy = source === 'receipt' ? describeReceipt(receipt!.name) : 'the log';
  return passed(`entry ${index} of ${checkpoint.origin}, proved by ${provedBy}`);
}

export function checkDemands({ options, bundle, seal }: Verification): Outcome {
  const { origin, recorder, run, recorderKey, before, requireManifest, policy, expect } = options;
  const ofBundle = [expect && 'the expected root', policy && 'the policy'];
  const ofSeal = [
    origin && `log ${origin}`,
    recorder && `recorder ${recorder}`,
    run && `run ${run}`,
    recorderKey && "the recorder's key",
    before !== undefined && `before ${formatTime(before)}`,
    requireManifest && 'a sealed manifest',
  ];
  const unmet = [
    ...(bundle ? [...unexpectedRoot(bundle, expect), ...wrongPolicy(bundle, policy)] : []),
    ...(seal ? unmetDemands(seal.entry, options) : []),
  ];
  if (unmet.length > 0) return failed(unmet.map((detail) => toProblem(detail, options.wording)));
  if ((!bundle && ofBundle.some(Boolean)) || (!seal && ofSeal.some(Boolean))) {
    return skipped('an earlier check left nothing to compare them with');
  }
  const met = [...ofSeal, ...ofBundle].filter(Boolean);
  return met.length > 0 ? passed(met.join(', ')) : skipped('none were made');
}

export async function checkMarks(state: Verification): Promise<Outcome> {
  const { options, bundle, notes } = state;
  const seal = state.seal?.entry;
  if (seal === undefined) return skipped('there is no seal to lead to them');
  if (seal.entry.previous === undefined) {
    state.marks = { checked: true, count: 0 };
    return skipped('the run has none');
  }
  state.marks = { checked: false };
  const marks = bundle && (await proveMarks(seal, bundle, options));
  if (bundle === undefined || marks === undefined) {
    if (options.requireMarks)
      return failed([
        toProblem({ kind: 'marks_required', hasBundle: bundle !== undefined }, options.wording),
      ]);
    return skipped(
      bundle
        ? options.wording.skipped.offline
        : 'the run has marks, which went unchecked: a bare root has no chain',
    );
  }

  const { count, events, otherKeys, misdated, source, note } = marks;
  if (note !== undefined) notes.push(note);
  // A recorder may change keys during a run.
  if (otherKeys > 0) notes.push(`another key than the demanded one signed ${counted(otherKeys, 'mark')}`);
  state.otherKeys = otherKeys;
  state.marks = { checked: true, count, events, ...(source && { source }) };
  if (misdated !== undefined) return failed([misdated]);
  const provedBy = source ? ` by ${options.markProofs!.name}` : '';
  return passed(
    `${count} proved${provedBy} and on the chain, covering the first ${events} of ${counted(bundle.events, 'event')}`,
  );
}

export function problemsIn(
  { findings }: Inspection,
  scope: Finding['scope'],
  changes?: BundleReading['changes'],
): Problem[] {
  return findings
    .filter((finding) => finding.scope === scope)
    .map((finding) => findingProblem(finding, changes?.get(finding.file ?? '')));
}

function unexpectedRoot({ root }: Inspection, expected: string | undefined): ProblemDetail[] {
  return expected === undefined || expected === root
    ? []
    : [{ kind: 'unexpected_root', found: root, expected }];
}

function wrongPolicy({ policyDigest: found }: Inspection, policy: Uint8Array | undefined): ProblemDetail[] {
  if (policy === undefined) return [];
  const expected = hashFile(policy);
  if (expected === found) return [];
  const change = found === undefined ? undefined : causeOfChange(policy, found);
  return [{ kind: 'wrong_policy', found, expected, change }];
}
