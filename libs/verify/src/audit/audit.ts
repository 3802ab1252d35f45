import { quote, toBase64, verifyCheckpoint, type LogFiles } from '#tlog';
import { lastEntryTime, openLog, type OpenLog } from '../mirror/open-log.js';
import { demandedKeys } from '../options.js';
import { checkEvidence, toProblem, VerifyError } from '../problems/errors.js';
import type { DateDetail, Problem } from '../problems/problem.js';
import {
  toUnchecked,
  trustFileFacts,
  uncheckedWitnesses,
  type UncheckedFacts,
} from '../problems/unchecked.js';
import { RUN_CAVEATS, uncheckedRecording } from '../recording-facts.js';
import { signerOf } from '../seal/compare-seal.js';
import { formatTime } from '../time.js';
import type { GivenBundle } from '../evidence/given.js';
import { BundleInspector, type InspectedBundle } from './bundle-inspector.js';
import { uncheckedValues, ValueClassifier, type Classified } from './hidden-values.js';
import { matchBundles } from './match.js';
import { RecorderHistory } from './recorder-history.js';
import type { IndexStore } from './recorder-index.js';
import {
  RUN_STATUSES,
  VALUE_STATUSES,
  type AuditedCheckpoint,
  type AuditedRun,
  type AuditReport,
} from './report.js';
import { RunClassifier } from './run-classifier.js';
import { RunFinder } from './run-finder.js';
import { isInWindow, checkScope, type Scope } from './scope.js';

interface AuditOptions extends Scope {
  readonly log: LogFiles;
  /** With it, entries that an earlier audit of this recorder has read are not read again. */
  readonly index?: IndexStore;
  readonly onProgress?: (stage: 'entries' | 'bundles', done: number, total: number) => void;
}

type Rows = Pick<AuditReport, 'runs' | 'outside'>;

/**
 * Compares bundles with all that a recorder logged. It throws if the options are wrong, or if the log cannot be read
 * to the end of a checkpoint that the trust file accepts: part of a log shows no run to be absent.
 */
export async function auditBundles(
  given: readonly GivenBundle[],
  { log: files, index, onProgress, ...options }: AuditOptions,
): Promise<AuditReport> {
  const scope = checkScope(options);
  const log = await openAuditedLog(files, scope);

  const history = new RecorderHistory(scope);
  await history.read(log, index, (done, total) => onProgress?.('entries', done, total));
  if (given.length === 0) refuseEmptyAudit(history, scope);

  const inspector = new BundleInspector(log, history, scope);
  const bundles: InspectedBundle[] = [];
  const all = withErasures(given);
  for (const bundle of all) {
    bundles.push(await inspector.inspect(bundle));
    onProgress?.('bundles', bundles.length, all.length);
  }
  // The erasure of a run with a very long name has none.
  const sealedRoots = new Set(history.runs.map(({ seal }) => seal?.entry.root));
  for (const { erasure, inspection } of bundles)
    if (erasure && sealedRoots.has(erasure.root)) history.includeUnnamed(inspection!.root);

  const { runs, outside } = classifyRuns(bundles, history, { ...scope, origin: log.checkpoint.origin });
  const problems = [
    ...history.problems,
    ...misdating(history, scope),
    ...staleness(log, history, scope, runs),
  ];
  const hasHidden = bundles.some(({ inspection }) => inspection?.hidden);
  const statuses = RUN_STATUSES.filter(
    (status) => hasHidden || !VALUE_STATUSES.some((other) => other === status),
  );
  const summary = Object.fromEntries(
    statuses.map((status) => [status, runs.filter((run) => run.status === status).length]),
  ) as AuditReport['summary'];
  const result = resultOf(runs, summary, problems, scope);
  const caveats = RUN_CAVEATS.map((name) => [name, runs.filter((run) => run[name]).length] as const);
  const gaps = [
    ...uncheckedRecording(runs, 'audit'),
    ...uncheckedValues(runs),
    ...unseen(log, inspector.largestSize, scope),
    ...uncovered(runs, bundles, history, scope),
  ];
  return {
    ...result,
    recorder: scope.recorder,
    checkpoint: await checkpointFacts(log, scope),
    ...(history.unread > 0 && { indexedEntries: history.unread }),
    summary: { ...summary, ...Object.fromEntries(caveats.filter(([, count]) => count > 0)) },
    policies: policiesOf(runs),
    runs,
    outside,
    problems,
    unchecked: result.ok ? gaps.map((gap) => toUnchecked(gap, scope.wording)) : [],
  };
}

/** An erasure is a run of the recorder like any other. */
function withErasures(given: readonly GivenBundle[]): GivenBundle[] {
  const paths = new Set(given.map(({ path }) => path));
  return given.flatMap((bundle) => [
    bundle,
    ...(bundle.erasures ?? []).filter(({ path }) => !paths.has(path) && paths.add(path)),
  ]);
}

async function openAuditedLog(files: LogFiles, { trust, origin, wording }: Scope): Promise<OpenLog> {
  const { location } = files;
  const log = await openLog(files, trust);
  checkEvidence({ kind: 'checkpoint', location }, () => verifyCheckpoint(log.checkpoint.note, trust));
  if (origin === undefined || origin === log.checkpoint.origin) return log;
  throw new VerifyError(
    'usage',
    `${location} holds the log ${quote(log.checkpoint.origin)}, not ${quote(origin)}; check ${wording.option('log')}`,
  );
}

/** A mistyped name must not pass as a folder with nothing wrong. */
function refuseEmptyAudit(
  { runs, problems, misdated }: RecorderHistory,
  { recorder, wording: { option } }: Scope,
): void {
  if (runs.length > 0 || problems.length > 0 || misdated !== undefined) return;
  throw new VerifyError(
    'usage',
    `there is no bundle, and the log has no such run of ${recorder}; check the folder, ${option('recorder')} and ${option('runPrefix')}`,
  );
}

function classifyRuns(
  bundles: readonly InspectedBundle[],
  history: RecorderHistory,
  scope: Scope & { origin: string },
): Rows {
  const finder = new RunFinder(history.runs, scope);
  const matching = matchBundles(bundles, finder, scope);
  const classifier = new RunClassifier(scope, history, finder, matching);
  const runs: AuditedRun[] = [];
  const outside: AuditedRun[] = [];
  const classified = bundles.map((bundle): Classified => {
    const match = matching.matches.get(bundle);
    const row = match ? classifier.matchedBundle(bundle, match) : classifier.unmatchedBundle(bundle);
    return { bundle, run: match?.run, row };
  });
  const values = new ValueClassifier(classified, history.runs, scope);
  const genuine = new Map<string, Classified>();
  for (const each of classified) {
    const { bundle, run } = each;
    if (each.row.status === 'genuine') genuine.set(`${each.row.root} ${bundle.manifest}`, each);
    const row = values.classify(each);
    // The window chooses the runs that must have a bundle. It excuses no bundle that is wrong.
    const isExcused = ['genuine', 'erased', 'open'].includes(row.status) || row.code === 'stale_checkpoint';
    const isOutside = run && isExcused && !isInWindow(run, scope) && !values.isErasedInWindow(each);
    (isOutside ? outside : runs).push(row);
  }
  for (const run of history.runs) {
    if (matching.firstBundles.has(run) || !isInWindow(run, scope)) continue;
    const identical = run.seal && genuine.get(`${run.seal.entry.root} ${run.seal.entry.manifest}`);
    const row = classifier.runWithoutBundle(run, identical?.bundle);
    runs.push(row.bundle === null ? row : values.classify({ ...identical!, row }));
  }
  const place = ({ index = Number.MAX_SAFE_INTEGER }: AuditedRun): number => index;
  return { runs: runs.sort((a, b) => place(a) - place(b)), outside };
}

function misdating({ misdated }: RecorderHistory, { since, until }: Scope): Problem[] {
  if (misdated === undefined) return [];
  // `dateProblem` gives only these kinds.
  const detail = misdated.detail as DateDetail;
  return [(since ?? until) === undefined ? misdated : toProblem({ ...detail, spoilsWindow: true })];
}

function staleness(
  { files, tree, checkpoint: { witnessedAt } }: OpenLog,
  history: RecorderHistory,
  scope: Scope,
  rows: readonly AuditedRun[],
): Problem[] {
  const { location } = files;
  const later = history.runs.find((run) => run.sealedLater && isInWindow(run, scope));
  if (later !== undefined) {
    return [
      toProblem({ kind: 'checkpoint_behind_receipt', location, size: tree.size, index: later.seal!.index }),
    ];
  }
  const missesWindow = witnessedAt !== undefined && (witnessedAt + 1) * 1000 <= (scope.since ?? -Infinity);
  return missesWindow && rows.length === 0
    ? [
        toProblem({
          kind: 'checkpoint_before_window',
          location,
          witnessedTime: formatTime(witnessedAt * 1000),
        }),
      ]
    : [];
}

/** Where the checkpoint is known to fall short. */
function unseen({ checkpoint }: OpenLog, provedSize: number, { trust, until }: Scope): UncheckedFacts[] {
  const { size, witnessedAt } = checkpoint;
  const found = uncheckedWitnesses(checkpoint, trust);
  if (provedSize > size) {
    found.push({ name: 'entries', size, provedSize });
  } else if (witnessedAt !== undefined && (witnessedAt + 1) * 1000 < (until ?? -Infinity)) {
    found.push({ name: 'entries', size, witnessedTime: formatTime(witnessedAt * 1000) });
  }
  return found;
}

/** What "genuine" does not reach. */
function uncovered(
  rows: readonly AuditedRun[],
  bundles: readonly InspectedBundle[],
  history: RecorderHistory,
  scope: Scope,
): UncheckedFacts[] {
  if (rows.length === 0) return [{ name: 'runs' }];
  const keys = demandedKeys(scope);
  const audited = new Set(rows.map(({ bundle }) => bundle));
  const marks = history.runs.flatMap((run) => (keys && isInWindow(run, scope) ? run.marks : []));
  const otherKeys = marks.filter(({ entry }) => !keys!.includes(signerOf(entry) ?? '')).length;
  const rootOnly = rows.filter(({ covers }) => covers === 'root').length;
  const unlisted = bundles
    .flatMap(({ path, inspection }) => (audited.has(path) ? (inspection?.findings ?? []) : []))
    .filter(({ code }) => code === 'unlisted_file').length;
  const counts = [
    { name: 'mark_keys', count: otherKeys },
    { name: 'files', count: rootOnly },
    { name: 'unlisted', count: unlisted },
  ] as const;
  return counts.filter(({ count }) => count > 0);
}

function resultOf(
  runs: readonly AuditedRun[],
  summary: AuditReport['summary'],
  problems: readonly Problem[],
  { allowErased }: Scope,
): Pick<AuditReport, 'ok' | 'standing' | 'code' | 'message'> {
  const faults = RUN_STATUSES.filter(
    (status) => status !== 'genuine' && !(allowErased && status === 'erased') && summary[status],
  );
  const [worst] = faults;
  const isAgainst = worst !== undefined && worst !== 'unknown';
  const ofLog =
    problems.find(({ standing }) => standing === 'against') ?? (isAgainst ? undefined : problems[0]);
  if (ofLog !== undefined)
    return { ok: false, code: ofLog.code, message: ofLog.message, standing: ofLog.standing };
  if (worst === undefined) return { ok: true, standing: 'holds' };
  return {
    ok: false,
    standing: isAgainst ? 'against' : 'could_not_tell',
    code: runs.find(({ status }) => status === worst)!.code,
    message: `${faults.map((status) => `${summary[status]} ${status}`).join(', ')}, of ${runs.length}`,
  };
}

/** An erased run's policy is as sure as a genuine one's. An erasure ran no tool, and would read as a run with no policy. */
function policiesOf(runs: readonly AuditedRun[]): AuditReport['policies'] {
  const seals = new Map<string | null, Set<number | undefined>>();
  for (const { status, policyDigest = null, index, erases } of runs) {
    if ((status === 'genuine' || status === 'erased') && erases === undefined)
      seals.set(policyDigest, (seals.get(policyDigest) ?? new Set()).add(index));
  }
  return [...seals]
    .map(([policyDigest, { size }]) => ({ policyDigest, runs: size }))
    .sort((a, b) => b.runs - a.runs);
}

async function checkpointFacts(log: OpenLog, { trust }: Scope): Promise<AuditedCheckpoint> {
  const { origin, size, hash, witnessedAt } = log.checkpoint;
  const time = await lastEntryTime(log);
  return {
    origin,
    size,
    treeHash: toBase64(hash),
    lastEntryTime: time === undefined ? undefined : formatTime(time),
    witnessedTime: witnessedAt === undefined ? undefined : formatTime(witnessedAt * 1000),
    trustFile: trustFileFacts(log.checkpoint.trust, trust),
  };
}
