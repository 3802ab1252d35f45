import { PENDING_NAME_FILE } from '#anchor';
import { trustFiles } from '#tlog';
import {
  CAVEAT_MEANINGS,
  commonChange,
  decisiveProblems,
  demandedKeys,
  describeDropped,
  describeObservedCalls,
  PROBLEMS_IN_MESSAGE,
  RUN_CAVEATS,
  type Check,
  type ErasureFacts,
  type Problem,
  type Remedy,
  type Standing,
  type Unchecked,
  type Verdict,
  type VerifyOptions,
} from '#verify';
import { but, count } from '../output/print.js';

export const HEADINGS: Record<Standing, string> = {
  holds: 'OK',
  against: 'FAILED',
  wrong_use: 'NOT CHECKED',
  could_not_tell: 'COULD NOT TELL',
};
const STATUSES: Record<Check['status'], string> = {
  passed: 'ok',
  failed: 'FAILED',
  unknown: 'unknown',
  skipped: 'skipped',
};
const MAX_LISTED = 10;
/** Undefined where the message itself says what to do. */
const REMEDIES: Record<Remedy, string | undefined> = {
  fix_options: undefined,
  drop_recorder_from_run: undefined,
  give_bundle: undefined,
  give_trust: undefined,
  get_receipt: undefined,
  restore_files: undefined,
  finish_run: undefined,
  check_clock: undefined,
  check_trust:
    "Compare your trust file with the log's own, or ask for a receipt that has the cosignatures it demands.",
  get_mark_proofs:
    'Marks are checked against the log, or offline against the proofs that "holdfast export" packs.',
  get_original: 'Do not rely on a bundle that fails: ask its recorder for the original and its receipt.',
  restore_line_ends:
    'To keep Git from changing them, put the line "* -text" in a .gitattributes above the bundle, and check it out again.',
  report_rewrite:
    'Do not rely on a bundle that fails: ask its recorder for the original, and why another was sealed.',
  check_demands: 'Check what you demanded. If that is right, this is not the bundle that you were after.',
  ask_for_values:
    'Ask whoever gave you the bundle for the withheld values, or for their erasure and its receipt.',
  try_again: 'That says nothing against the bundle: try again once the cause is gone.',
  tell_operator: "Keep this report and the receipt, and show them to the log's operator.",
};

export interface Result {
  /** The bundle's path, or the bare root. */
  readonly name: string;
  readonly verdict: Verdict;
}

/** The verdict, what is known of the run, each check, and what a pass does not show. */
export function fullReport(result: Result, options: VerifyOptions): string[] {
  const { verdict } = result;
  const [first = '', ...further] = verdict.ok ? [headline(result)] : clauses(headline(result));
  const decisive = decisiveProblems(verdict.checks);
  const inHeadline = commonChange(decisive) ? decisive : decisive.slice(0, PROBLEMS_IN_MESSAGE);
  return [
    first,
    ...further.map((clause) => `  - ${clause}`),
    '',
    ...rows([...sealRows(verdict, options), ...runRows(verdict)]),
    ...(verdict.root === undefined ? [] : ['']),
    ...rows(verdict.checks.flatMap((check) => checkRows(check, inHeadline))),
    ...paragraph([...notes(verdict), ...(verdict.ok ? limits(verdict) : advice(verdict))]),
  ];
}

/** A few lines for each, then the tally. */
export function briefReport(results: readonly Result[], options: VerifyOptions): string[] {
  const details = ({ verdict }: Result): string[] => {
    if (!verdict.ok) return [];
    const facts = [...sealRows(verdict, options), ...runRows(verdict)].filter(([label]) => label !== 'root');
    const marks =
      verdict.marks?.checked === false && verdict.checks.find(({ name }) => name === 'marks')?.summary;
    return [facts.map(([label, text]) => `${label} ${text}`).join('; '), marks || [], notes(verdict)].flat();
  };
  const tally = (Object.keys(HEADINGS) as Standing[]).flatMap((standing) => {
    const { length } = results.filter(({ verdict }) => verdict.standing === standing);
    return length === 0 ? [] : `${length} ${HEADINGS[standing].toLowerCase()}`;
  });
  const partly = results.filter(({ verdict }) => verdict.unchecked.length > 0).length;
  return [
    ...results.flatMap((result) => [headline(result), ...details(result).map((line) => `    ${line}`)]),
    '',
    `Of ${results.length}: ${tally.join(', ')}.${partly === 0 ? '' : ` Something was left unchecked in ${partly} of those that are ok.`}`,
    ...new Set(results.flatMap(({ verdict }) => (verdict.ok ? limits(verdict) : advice(verdict)))),
  ];
}

export function headline({ name, verdict }: Result): string {
  return `${HEADINGS[verdict.standing]}  ${name}: ${verdict.message ?? claim(verdict)}${reservations(verdict.unchecked)}`;
}

/** Where a long message is broken into lines. Only the layout depends on it. */
export function clauses(message: string): string[] {
  // Not between parentheses. The look ahead is bounded, since a message may quote a bundle.
  return message.split(/; (?![^()]{0,200}\))/);
}

/** What follows the claim of a pass, on the same line. */
export function reservations(unchecked: readonly Unchecked[] = []): string {
  return but(unchecked.map(({ message }) => message));
}

function claim({ anchored, covers, kind, index, unchecked }: Verdict): string {
  if (!anchored)
    return `consistent${unchecked.length === 0 ? ', but no seal was checked' : ' (no seal was checked)'}`;
  if (kind === undefined) return `this root is anchored, as entry ${index}`;
  return covers === 'bundle'
    ? `intact and anchored, as entry ${index}`
    : `the run is intact and its root is anchored, as entry ${index}`;
}

type Row = readonly [label: string, text: string | undefined];

function sealRows(verdict: Verdict, options: VerifyOptions): Row[] {
  const { root, anchored, recorder, run, time, witnessedTime, trustFile } = verdict;
  const rootRow: Row[] = root === undefined ? [] : [['root', root]];
  if (!anchored) return rootRow;
  const keyPinned = demandedKeys(options)?.includes(verdict.recorderKey ?? '');
  return [
    ...rootRow,
    ['recorder', `${recorder} (${keyPinned ? 'signed with the demanded key' : "the log's word"})`],
    ['run', run ?? '(unnamed)'],
    ['time', `${time} (the log's word)`],
    ...(witnessedTime === undefined ? [] : [['witnessed time', witnessedTime] as const]),
    ...(trustFiles(options.trust!).length > 1 ? [['trust file', trustFile?.name] as const] : []),
  ];
}

function runRows(verdict: Verdict): Row[] {
  const { kind, mode, policyDigest, calls, approvals, dropped, observedCalls, covers } = verdict;
  if (calls === undefined) return [];
  const uncovered = covers === 'root' ? " (the bundle's word: the root does not cover it)" : '';
  return [
    ['mode', kind === 'trace' ? 'a trace.jsonl run' : `${mode}${uncovered}`],
    ['policy', policyDigest ?? 'no policy'],
    ['calls', `${calls.executed} executed, ${calls.blocked} blocked, ${calls.phantom} phantom`],
    ...(approvals
      ? [['approvals', `${approvals.approved} approved, ${approvals.denied} denied`] as const]
      : []),
    ...(dropped ? [['dropped', describeDropped(dropped)] as const] : []),
    ...(observedCalls ? [['ungated', describeObservedCalls(observedCalls)] as const] : []),
    ...RUN_CAVEATS.filter((name) => verdict[name]).map((name) => [name, CAVEAT_MEANINGS[name]] as const),
    ...shortened(verdict.erasures?.flatMap(describeErasure) ?? []).map((text) => ['erasure', text] as const),
  ];
}

/** One that does not count has a note instead. */
export function describeErasure(erasure: ErasureFacts): string[] {
  if (!erasure.counts) return [];
  const { time, index, reason } = erasure;
  return [`${describeErased(erasure)} at ${time} (entry ${index}), for the reason ${JSON.stringify(reason)}`];
}

/** Values that are still there are never called erased. */
export function describeErased({ values, remaining }: Extract<ErasureFacts, { counts: true }>): string {
  return remaining === undefined
    ? `${count(values, 'value')} erased`
    : `STILL HERE: ${remaining} of the ${count(values, 'value')} that it names; logged`;
}

/** What the headline has said is not said again. */
function checkRows({ name, status, summary, problems }: Check, inHeadline: readonly Problem[]): Row[] {
  const untold = problems.filter((problem) => !inHeadline.includes(problem)).map(({ message }) => message);
  const texts = summary === undefined ? shortened(untold) : [summary];
  const codes = [...new Set(problems.map(({ code }) => code))].join(', ');
  return (texts.length === 0 ? [codes] : texts).map((text) => [
    name,
    `${STATUSES[status].padEnd(7)}  ${text}`,
  ]);
}

function notes(verdict: Verdict): string[] {
  return shortened(verdict.notes).map((note) => `Note: ${note}.`);
}

function limits({ anchored, pinned, covers, kind, checks }: Verdict): string[] {
  if (!anchored) {
    const demands = checks.find(({ name }) => name === 'demands');
    return [
      demands?.status === 'passed'
        ? 'No log was consulted: this shows only that the bundle agrees with itself and with what was demanded.'
        : 'No log was consulted: whoever can change a bundle can also make it agree with itself.',
    ];
  }
  return [
    ...(kind === undefined ? ['Only the root was looked up: no bundle was checked.'] : []),
    ...(kind !== undefined && covers === 'root'
      ? [
          "Where only the root is covered, provenance, the agent's name and the other files may have been changed.",
        ]
      : []),
    ...(pinned
      ? []
      : ['Any recorder can anchor any bundle: to know which run this is, give --recorder and --run.']),
  ];
}

function advice({ code, remedy, checks, unlisted }: Verdict): string[] {
  const altered =
    code === 'root_mismatch' ||
    checks.some(({ name, status }) => ['root', 'marks'].includes(name) && status === 'failed');
  if (!altered && unlisted?.includes(PENDING_NAME_FILE)) {
    return [
      `${PENDING_NAME_FILE} says that the recorder got no receipt. If the run is your own, "holdfast anchor" finishes it.`,
    ];
  }
  const text = remedy && REMEDIES[remedy];
  return text === undefined ? [] : [text];
}

function rows(all: readonly Row[]): string[] {
  const width = Math.max(8, ...all.map(([label]) => label.length));
  return all.map(([label, text]) => `  ${label.padEnd(width)}  ${text}`);
}

function paragraph(lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', ...lines];
}

function shortened(texts: readonly string[]): readonly string[] {
  const rest = texts.length - MAX_LISTED;
  return rest > 0
    ? [...texts.slice(0, MAX_LISTED), `${count(rest, 'more line')} can be had with --json`]
    : texts;
}
