import type { Inspection } from '#bundle';
import type { Problem } from './errors.js';
import type { Found } from './find-seal.js';
import { isDemandedRun } from './seal-fit.js';
import type { Case } from './steps.js';
import { formatTime } from './time.js';
import type { Check, CheckName, RunFacts, SealFacts, Verdict } from './verdict.js';

/** A changed run explains changed files, not the other way round. */
const GRAVEST_FIRST: readonly CheckName[] = ['root', 'marks', 'demands', 'files', 'seal'];
const STANDINGS = ['against', 'wrong_use', 'could_not_tell'] as const;
const PROBLEMS_IN_MESSAGE = 12;

export function conclude(facts: Case, checks: readonly Check[]): Verdict {
  const { subject, bundle, seal, marks, notes, options } = facts;
  const problems = GRAVEST_FIRST.flatMap(
    (name) => checks.find((check) => check.name === name)?.problems ?? [],
  );
  const standing =
    STANDINGS.find((worst) => problems.some((problem) => problem.standing === worst)) ?? 'holds';
  const decisive = problems.filter((problem) => problem.standing === standing);
  const files = checks.find(({ name }) => name === 'files');
  const sealed = seal?.entry.entry;
  return {
    ok: standing === 'holds',
    standing,
    ...(decisive[0] && { code: decisive[0].code, message: explain(facts, decisive, files?.problems ?? []) }),
    root: subject?.root,
    anchored: sealed !== undefined,
    pinned: sealed !== undefined && isDemandedRun(sealed, options),
    covers: sealed?.manifest !== undefined && files?.status === 'passed' ? 'bundle' : 'root',
    ...(seal && sealFacts(seal)),
    ...(bundle && runFacts(bundle)),
    marks,
    checks,
    notes,
  };
}

function explain(facts: Case, problems: readonly Problem[], ofFiles: readonly Problem[]): string {
  const causes = problems.slice(0, PROBLEMS_IN_MESSAGE).map(({ message }) => message);
  if (problems.length > causes.length) causes.push(`and ${problems.length - causes.length} more`);
  const manifestDiffers = problems.some(({ code }) => code === 'manifest_mismatch');
  const onlyFiles = problems.every(
    (problem) => ofFiles.includes(problem) || problem.code === 'manifest_mismatch',
  );
  if (!onlyFiles) return causes.join('; ');

  const { seal, options } = facts;
  const measure =
    seal || manifestDiffers ? 'was sealed' : options.expect ? 'was expected' : 'the bundle itself states';
  return (
    `the run is intact, in that it gives the root that ${measure}, but its files differ: ${causes.join('; ')}; ` +
    'restore the files, or give --root-only to check only what the root covers'
  );
}

function sealFacts({ entry: proved, source, earlier }: Found): SealFacts {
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
    source,
    earlierSeals: earlier?.map(({ index, entry: { time, run, manifest } }) => ({
      index,
      time: formatTime(time),
      run,
      manifest,
    })),
  };
}

function runFacts({ kind, mode, policyDigest, calls, events, findings }: Inspection): RunFacts {
  const unlisted = findings.flatMap(({ code, file }) => (code === 'unlisted_file' && file ? [file] : []));
  return { kind, mode, policyDigest: policyDigest ?? null, calls, events, unlisted };
}
