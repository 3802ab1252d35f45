// The output of `erase` may be kept as proof that a request was met, so it never quotes the text or a value.
import { maskTokens } from '#anchor';
import type { ErasedRun, EraseReport, Remainder } from '#recorder';
import { ExitStatus, worstExitStatus, type Failure } from '../output/failure.js';
import { but, count, type Outcome } from '../output/print.js';
import { failureOf } from './failure.js';

const NOT_REACHED = 'Copies and backups are not reached, nor are exports and disclosures that lie elsewhere.';
const UNMATCHED = 'A text that no value has is mistyped, was never recorded, or was erased before.';
const FINISHED =
  'This is what a finished erase looks like. No erasure keeps the text, so it holds for the spelling that you gave.';
const COPY_ERASURES =
  'Another copy was erased from. Copy the erasures and their receipts from each copy to the other, or audit will call them missing.';
const LISTED_ITEMS = 8;
const LISTED_PLACES = 50;

const inPlain = (where: string) => () => `the text is in ${where}, which no run hides`;

const PLACES: Record<Remainder['kind'], (place: Remainder) => string> = {
  not_hidden: () => 'its values are not hidden, so they go only if the whole bundle is deleted',
  label: inPlain('a label'),
  agent: inPlain("the agent's name"),
  server: inPlain("the MCP server's identity"),
  role: inPlain('a role'),
  tool: inPlain("a tool's name"),
  rule: inPlain("a rule's id"),
  reason: inPlain('the reason for a refusal'),
  id: inPlain("a call's id"),
  case: inPlain("a case's id"),
  metadata: inPlain("the bundle's metadata"),
  name: () => "the text is in the name of the folder or of the run; a run's name stays in the log for ever",
  erasure_reason: () => "the text is in this erasure's reason",
  unsealed: () => 'the run is not sealed; erase again once it is sealed or recovered',
  file: ({ isCertain, detail }) =>
    `${isCertain ? 'the text is in this file' : detail}, and no manifest covers it; look at it, or delete it`,
  zip: () => 'a zip is never changed; delete it, and export again',
  hard_link: ({ detail }) =>
    `its old openings have another name, which keeps them; look for that hard link with "find -inum ${detail}"`,
  failed: ({ detail }) => `it fails its own checks, so it was neither searched nor changed: ${detail}`,
};

/** `texts` is the number of those to match. `obstacle` is why the real run would fail, after a dry one. */
export function describeErase(
  report: EraseReport,
  dryRun: boolean,
  texts: number,
  obstacle?: string,
): Outcome {
  const failed = report.failed.map(({ bundle, error }) => ({ bundle, ...failureOf(error) }));
  const remains = report.remains
    .toSorted((a, b) => Number(b.isCertain) - Number(a.isCertain))
    .map((place) => ({
      path: place.path,
      kind: place.kind,
      certain: place.isCertain,
      message: PLACES[place.kind](place),
    }));
  const failures: Failure[] = [
    ...failed.map((failure) => ({
      ...failure,
      message: maskTokens(`${failure.bundle}: ${failure.message}`),
    })),
    ...remains.map(({ path, kind, certain, message }) => ({
      ...failureAt(kind, certain),
      message: `${path}: ${message}`,
    })),
  ];
  const exitStatus = worstExitStatus(failures.map((failure) => failure.exitStatus));
  const { code, message } = failures.find((failure) => failure.exitStatus === exitStatus) ?? {};

  const certain = remains.filter((place) => place.certain).length;
  const { unmatched, left, earlier } = report;
  const unmatchedText =
    texts > 1 ? `the text of --match number ${unmatched.join(' or ')}` : 'the text to match';
  const isFruitless = texts > 0 && unmatched.length === texts && report.erased.length + failed.length === 0;
  const doubtful = report.erased.filter(({ partOfWord }) => partOfWord.length > 0).length;
  const isConfirmed = isFruitless && earlier.length > 0 && exitStatus === ExitStatus.ok;
  const leftItems = left.reduce((sum, { items }) => sum + items.length, 0);
  const isSplit = report.erased.some(({ erasuresElsewhere }) => erasuresElsewhere.length > 0);
  const open = [
    failed.length > 0 && `${count(failed.length, 'run')} could not be erased from`,
    certain > 0 && `what was selected remains in ${count(certain, 'place')}`,
    remains.length > certain && `${count(remains.length - certain, 'place')} could not be searched`,
    !isFruitless && unmatched.length > 0 && `no value has ${unmatchedText}`,
    doubtful > 0 && `in ${count(doubtful, 'run')} the text is also part of a longer word`,
    leftItems > 0 &&
      `--whole-word left ${leftItems} ${leftItems === 1 ? 'call or step' : 'calls or steps'} in which the text is only part of a longer word`,
    isSplit && 'the log has erasures that are not here',
    obstacle !== undefined && `the real run will fail: ${obstacle}`,
  ].filter((clause) => clause !== false);
  const nothing = isConfirmed ? 'Nothing is left to erase' : `${dryRun ? 'Would erase' : 'Erased'} nothing`;
  const first = isFruitless
    ? `${nothing}: no value in ${count(report.searched, 'run')} has ${unmatchedText}`
    : headline(report, dryRun, open.length === 0);
  const places = failures.map(({ message }, i) => {
    const word =
      i < failed.length ? 'NOT ERASED' : remains[i - failed.length]!.certain ? 'REMAINS' : 'MAY REMAIN';
    return `  ${word.padEnd(10)}  ${message}`;
  });
  const details = [
    ...report.erased.flatMap((run) => describeRun(run, dryRun)),
    ...left.map(({ bundle, items }) => `  ${bundle}: left ${listed(items)}`),
    ...(isFruitless ? earlier : []).map(
      ({ bundle, values }) => `  ${bundle} has this reason, and names ${count(values, 'value')}, now gone`,
    ),
    ...places.slice(0, LISTED_PLACES),
    ...(places.length > LISTED_PLACES ? ['  … (--json lists them all)'] : []),
  ];
  return {
    exitStatus,
    json: {
      code,
      message,
      dryRun,
      searched: report.searched,
      unmatched,
      results: report.erased,
      left,
      earlier,
      obstacle,
      failed: failed.map(({ bundle, code, message }) => ({ bundle, code, message: maskTokens(message) })),
      remains,
      note: NOT_REACHED,
    },
    lines: [
      `${exitStatus === ExitStatus.ok ? '' : 'INCOMPLETE  '}${first}${but(open)}`,
      ...(details.length > 0 ? ['', ...details] : []),
      '',
      ...(unmatched.length > 0 ? [isConfirmed ? FINISHED : UNMATCHED] : []),
      ...(isSplit ? [COPY_ERASURES] : []),
      NOT_REACHED,
    ],
  };
}

function failureAt(kind: Remainder['kind'], isCertain: boolean): Omit<Failure, 'message'> {
  if (kind === 'failed') return { code: 'bundle_not_intact', exitStatus: ExitStatus.checkFailed };
  return isCertain
    ? { code: 'values_remain', exitStatus: ExitStatus.checkFailed }
    : { code: 'not_searched', exitStatus: ExitStatus.couldNotTell };
}

function headline({ erased, searched }: EraseReport, dryRun: boolean, isComplete: boolean): string {
  const changed = erased.filter(({ destroyed }) => destroyed > 0);
  const values = changed.reduce((sum, { destroyed }) => sum + destroyed, 0);
  const runs = count(searched, 'run');
  if (values > 0)
    return `${dryRun ? 'Would erase' : 'Erased'} ${count(values, 'value')} in ${changed.length} of ${runs}`;
  if (!isComplete) return dryRun ? 'Would erase nothing' : 'Erased nothing';
  return `Nothing to destroy: no selected value is left in ${runs}`;
}

function listed(items: readonly string[]): string {
  const more = items.length > LISTED_ITEMS ? ` and ${items.length - LISTED_ITEMS} more` : '';
  return items.slice(0, LISTED_ITEMS).join(', ') + more;
}

export function describePartOfWord(items: readonly string[]): string {
  return `in ${listed(items)} the text is only part of a longer word, which may be somebody else's`;
}

function describeRun(
  { bundle, items, partOfWord, destroyed, alreadyGone, erasures, erasuresElsewhere }: ErasedRun,
  dryRun: boolean,
): string[] {
  const gone = alreadyGone > 0 ? `; ${alreadyGone} more had no opening left` : '';
  return [
    `  ${bundle}: ${count(destroyed, 'value')} ${dryRun ? 'to destroy' : 'destroyed'} in ${listed(items)}${gone}`,
    ...(partOfWord.length > 0 ? [`    ${describePartOfWord(partOfWord)}`] : []),
    ...erasures.map(({ bundle, index, created }) =>
      index === undefined
        ? `    ${bundle} is in no log, so the values count as withheld`
        : `    ${bundle} ${created ? 'is' : 'was already'} sealed as entry ${index}`,
    ),
    ...erasuresElsewhere.map((name) => `    ${name} is in the log, and not here`),
  ];
}
