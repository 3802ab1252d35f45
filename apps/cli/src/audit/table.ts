import { trustFiles } from '#tlog';
import {
  describeDropped,
  describeObservedCalls,
  formatTime,
  RUN_CAVEATS,
  RUN_STATUSES,
  type AuditedRun,
  type AuditReport,
  type Scope,
} from '#verify';
import { columns, count, escapeControls } from '../output/print.js';
import { clauses, describeErasure, HEADINGS, reservations } from '../verify/report.js';

const POLICY_DIGITS = 12;
/** A longer name pushes its own row out, not every row. */
const MAX_COLUMN_WIDTH = 48;

/** Every run, then the causes, and last what a reader of a long listing sees first: the summary. */
export function auditTable(report: AuditReport, scope: Scope, passedOver: readonly string[]): string[] {
  const { runs, problems, policies } = report;
  const noun = report.summary.erased ? 'genuine or erased run' : 'genuine run';
  const worstFirst = RUN_STATUSES.flatMap((status) => runs.filter((run) => run.status === status));
  const sections = [
    runs.length === 0
      ? []
      : columns([['STATUS', 'RUN', 'BUNDLE', 'SEALED', 'POLICY'], ...runs.map(cells)], MAX_COLUMN_WIDTH),
    worstFirst.flatMap(causes),
    problems.map(({ message }) => `Log: ${message}.`),
    policies.map(({ policyDigest, runs }) => {
      return `${count(runs, noun)} under ${policyDigest === null ? 'no policy' : `policy ${policyDigest}`}`;
    }),
    [
      ...extent(report, scope),
      ...(passedOver.length === 0
        ? []
        : [`Passed over, as not sealed or not readable: ${count(passedOver.length, 'folder')}.`]),
      ...(report.summary.erased && !scope.allowErased
        ? ['To accept the erasures above, give --allow-erased.']
        : []),
      verdict(report),
    ],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .flatMap((lines, i) => (i === 0 ? lines : ['', ...lines]));
}

function caveatsOf(row: AuditedRun): string[] {
  return [...RUN_CAVEATS.filter((name) => row[name]), ...(row.observedCalls ? ['partly observed'] : [])];
}

function inBrackets(words: readonly string[]): string {
  return words.length === 0 ? '' : ` (${words.join(', ')})`;
}

function shownStatus(row: AuditedRun): string {
  return row.status + inBrackets([...caveatsOf(row), ...(row.erases ? ['an erasure'] : [])]);
}

function cells(row: AuditedRun): string[] {
  const { run, bundle, time, sealedRoot, policyDigest } = row;
  const sealed = sealedRoot === undefined ? '-' : time!.replace(/\.\d+Z$/, 'Z');
  const policy = policyDigest === null ? 'none' : (policyDigest?.slice(0, POLICY_DIGITS) ?? '-');
  return [
    shownStatus(row),
    run ?? (sealedRoot === undefined ? '-' : '(unnamed)'),
    bundle ?? '-',
    sealed,
    policy,
  ].map(escapeControls);
}

function causes(row: AuditedRun): string[] {
  const { run, bundle, index, message, dropped, observedCalls, erasures = [], notes } = row;
  const details = [
    ...(message === undefined ? [] : clauses(message)),
    ...erasures.flatMap(describeErasure),
    ...(dropped ? [describeDropped(dropped)] : []),
    ...(observedCalls ? [describeObservedCalls(observedCalls)] : []),
    ...notes.map((note) => `note: ${note}`),
  ];
  if (details.length === 0) return [];
  return [
    `${bundle ?? run ?? `entry ${index}`} is ${shownStatus(row)}:`,
    ...details.map((detail) => `  - ${detail}`),
  ];
}

function extent(
  { checkpoint, indexedEntries, recorder, runs, outside }: AuditReport,
  { trust, runPrefix, since, until }: Scope,
): string[] {
  const { origin, size, lastEntryTime, witnessedTime, trustFile } = checkpoint;
  const limits = [
    runPrefix !== undefined && `, named ${runPrefix}/…`,
    since !== undefined && `, from ${formatTime(since)}`,
    until !== undefined && `, before ${formatTime(until)}`,
  ];
  const rootOnly = runs.filter(({ covers }) => covers === 'root').length;
  return [
    `Audited the runs of ${recorder}${limits.filter(Boolean).join('')}.`,
    `Read ${indexedEntries === undefined ? 'all' : 'the newer entries'} of ${origin} up to size ${size}${lastEntryTime ? `, whose last entry is dated ${lastEntryTime}` : ''}.`,
    ...(indexedEntries === undefined
      ? []
      : [
          `That none of the recorder's is left out of the first ${indexedEntries} entries is your index's word.`,
        ]),
    ...(trustFiles(trust).length > 1 ? [`The trust file ${trustFile.name} accepts that checkpoint.`] : []),
    witnessedTime === undefined
      ? "No witness was demanded: that this is the log's newest checkpoint, and its only history, is the log's word."
      : `Witnesses vouch for that checkpoint as of ${witnessedTime}. What was logged later is not seen.`,
    ...(outside.length === 0 ? [] : [`Left out, as outside the window: ${count(outside.length, 'bundle')}.`]),
    ...(rootOnly === 0
      ? []
      : [`For ${count(rootOnly, 'run')} the seal covers the root alone, not the other files.`]),
  ];
}

function verdict({ standing, summary, runs, problems, unchecked }: AuditReport): string {
  // A pass says so after its "but".
  const caveats = (status: AuditedRun['status']): string => {
    const all = standing === 'holds' ? [] : runs.filter((run) => run.status === status).flatMap(caveatsOf);
    return inBrackets(
      [...new Set(all)].map((word) => `${all.filter((each) => each === word).length} ${word}`),
    );
  };
  const tally = RUN_STATUSES.filter((status) => status === 'genuine' || summary[status])
    .map((status) => `${summary[status]} ${status}${caveats(status)}`)
    .join(', ');
  const misbehaves = problems.some(({ code }) => code === 'log_misbehaved');
  const misdated = problems.some(({ code }) => code === 'time_ahead');
  const ofLog = misbehaves
    ? '; the log misbehaves'
    : misdated
      ? '; the log has entries that are dated ahead'
      : '';
  return `${HEADINGS[standing]}  ${tally}${ofLog}${reservations(unchecked)}`;
}
