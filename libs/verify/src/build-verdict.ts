import type { Inspection } from '#bundle';
import type { Trust } from '#tlog';
import { commonChange, describeChange } from './changed-files.js';
import { joinMessages } from './problems/describe.js';
import type { Problem } from './problems/problem.js';
import { remedyOf, type Remedy } from './problems/remedy.js';
import {
  toUnchecked,
  trustFileFacts,
  uncheckedWitnesses,
  type UncheckedFacts,
} from './problems/unchecked.js';
import { recordingFacts, uncheckedRecording } from './recording-facts.js';
import { isDemandedRun } from './seal/compare-seal.js';
import type { FoundEntry } from './seal/find-seal.js';
import type { Verification } from './steps.js';
import { formatTime } from './time.js';
import { countRemaining, erasureFacts, type CountedErasure } from './values/erasures.js';
import type { Check, CheckName, RunFacts, SealFacts, ValueCounts, Verdict } from './verdict.js';

/** A changed run explains changed files, not the other way round. */
const WORST_CHECK_FIRST: readonly CheckName[] = ['root', 'marks', 'demands', 'files', 'seal', 'values'];
const WORST_STANDING_FIRST = ['against', 'wrong_use', 'could_not_tell'] as const;

/** A verdict's `message` names this many of its decisive problems. */
export const PROBLEMS_IN_MESSAGE = 12;

export function buildVerdict(state: Verification, checks: readonly Check[]): Verdict {
  const { subject, bundle, seal, marks, notes, options } = state;
  const [worst] = decisiveProblems(checks);
  const files = checks.find(({ name }) => name === 'files');
  const sealed = seal?.entry.entry;
  const verdict: Omit<Verdict, 'unchecked'> = {
    ok: worst === undefined,
    standing: worst?.standing ?? 'holds',
    ...(worst && { code: worst.code, message: explain(state, checks), remedy: remedyFor(checks) }),
    root: subject?.root,
    anchored: sealed !== undefined,
    pinned: sealed !== undefined && isDemandedRun(sealed, options),
    covers: sealed?.manifest !== undefined && files?.status === 'passed' ? 'bundle' : 'root',
    ...(seal && sealFacts(seal, options.trust!)),
    ...(bundle && runFacts(bundle)),
    marks,
    ...valueFacts(state),
    checks,
    notes,
  };
  const unchecked = verdict.ok ? leftUnchecked(state, verdict) : [];
  return { ...verdict, unchecked: unchecked.map((facts) => toUnchecked(facts, options.wording)) };
}

/** The problems of the worst standing, the most serious first. */
export function decisiveProblems(checks: readonly Check[]): Problem[] {
  const problems = WORST_CHECK_FIRST.flatMap((name) => problemsOf(checks, name));
  const worst = WORST_STANDING_FIRST.find((standing) =>
    problems.some((problem) => problem.standing === standing),
  );
  return problems.filter(({ standing }) => standing === worst);
}

/** Of checks that failed: whether the run itself is intact. */
export function onlyFilesDiffer(checks: readonly Check[]): boolean {
  const ofFiles = problemsOf(checks, 'files');
  return decisiveProblems(checks).every(
    (problem) => ofFiles.includes(problem) || problem.code === 'manifest_mismatch',
  );
}

function problemsOf(checks: readonly Check[], name: CheckName): readonly Problem[] {
  return checks.find((check) => check.name === name)?.problems ?? [];
}

function explain({ seal, options }: Verification, checks: readonly Check[]): string {
  const problems = decisiveProblems(checks);
  const causes = joinMessages(problems, PROBLEMS_IN_MESSAGE);
  if (!onlyFilesDiffer(checks)) return causes;

  const isSealed = seal !== undefined || problems.some(({ code }) => code === 'manifest_mismatch');
  const measure = isSealed ? 'was sealed' : options.expect ? 'was expected' : 'the bundle itself states';
  const { next, lacks } = options.wording;
  const common = commonChange(problems);
  const difference =
    common && common.files.length > 1 ? describeChange(common) : `its files differ: ${causes}`;
  return (
    `the run is intact, in that it gives the root that ${measure}, but ${difference}; restore the files` +
    (lacks?.includes('rootOnly') ? '' : `, or ${next.checkRootOnly} to check only what the root covers`)
  );
}

function remedyFor(checks: readonly Check[]): Remedy {
  const problems = decisiveProblems(checks);
  if (!onlyFilesDiffer(checks)) return remedyOf(problems[0]!);
  return commonChange(problems)?.isLineEnds ? 'restore_line_ends' : 'restore_files';
}

function valueFacts({ values, bundle }: Verification): Pick<Verdict, 'values' | 'erasures'> {
  if (values === undefined) return {};
  const erasures = [
    ...values.counting.map((erasure) => erasureFacts(erasure, bundle!.hidden!)),
    ...values.rejected.map(({ path, cause }) => ({ bundle: path, counts: false, message: cause }) as const),
  ];
  return { values: values.counts, ...(erasures.length > 0 && { erasures }) };
}

function uncheckedValues({ shown, withheld, erased }: ValueCounts, remaining: number): UncheckedFacts[] {
  const total = shown + withheld + erased;
  const found = [
    { name: 'not_erased', count: remaining },
    { name: 'withheld', count: withheld, total },
    { name: 'erased', count: erased, total },
  ] as const;
  return found.filter(({ count }) => count > 0);
}

function leftUnchecked(
  { options, bundle, seal, marks, values, otherKeys = 0 }: Verification,
  { covers, unlisted = [] }: Omit<Verdict, 'unchecked'>,
): UncheckedFacts[] {
  const checkpoint = seal?.entry.checkpoint;
  const found = checkpoint ? uncheckedWitnesses(checkpoint, options.trust!) : [];
  if (values)
    found.unshift(...uncheckedValues(values.counts, countRemaining(bundle!.hidden!, values.counting)));
  if (bundle) found.unshift(...uncheckedRecording([bundle], 'verdict'));
  if (options.before !== undefined && checkpoint?.witnessedAt === undefined) found.push({ name: 'time' });
  if (marks?.checked === false) found.push({ name: 'marks' });
  if (otherKeys > 0) found.push({ name: 'mark_keys', count: otherKeys });
  if (bundle !== undefined && (options.rootOnly || (seal !== undefined && covers === 'root')))
    found.push({ name: 'files' });
  if (unlisted.length > 0) found.push({ name: 'unlisted', count: unlisted.length });
  return values ? [...found, ...uncheckedErasures(values.erased, found)] : found;
}

/** "Erased" is only as sure as the erasure's own pass. Each kind of gap is said once, for the run or else for an erasure. */
function uncheckedErasures(
  erased: ReadonlyMap<string, CountedErasure>,
  ofRun: readonly UncheckedFacts[],
): UncheckedFacts[] {
  const said = new Set(ofRun.map(({ name }) => name));
  return [...new Set(erased.values())]
    .flatMap(({ unchecked = [] }) => unchecked)
    .filter(({ name }) => !said.has(name) && said.add(name))
    .map((cause) => ({ name: 'erasure', cause }));
}

function sealFacts({ entry: proved, source, earlier }: FoundEntry, trust: Trust): SealFacts {
  const { index, entry, checkpoint, recorderKey } = proved;
  const { origin, witnessedAt } = checkpoint;
  return {
    origin,
    index,
    recorder: entry.recorder,
    run: entry.run,
    recorderKey,
    manifest: entry.manifest,
    time: formatTime(entry.time),
    witnessedTime: witnessedAt === undefined ? undefined : formatTime(witnessedAt * 1000),
    trustFile: trustFileFacts(checkpoint.trust, trust),
    source,
    earlierSeals: earlier?.map(({ index, entry: { time, run, manifest } }) => ({
      index,
      time: formatTime(time),
      run,
      manifest,
    })),
  };
}

function runFacts(bundle: Inspection): RunFacts {
  const { kind, mode, policyDigest, calls, events, findings } = bundle;
  const unlisted = findings.flatMap(({ code, file }) => (code === 'unlisted_file' && file ? [file] : []));
  return {
    kind,
    mode,
    policyDigest: policyDigest ?? null,
    calls,
    ...recordingFacts(bundle),
    events,
    unlisted,
  };
}
