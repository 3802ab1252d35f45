import { noBundleIn, type Folder } from '#bundle';
import { checkSelectors, TextSearch } from '#verify';
import { besideFinder, eraseRun, type RunOutcome } from './erase-run.js';
import { ErasureLog } from './erasure-log.js';
import { ErasureError, type ErasedRun, type EraseReport, type EraseRequest } from './request.js';
import { withRunLock } from './run-lock.js';
import { Survey } from './survey.js';

const MAX_REASON_LENGTH = 1000;

/**
 * Destroys the selected openings of every run under the paths, each after its erasure is logged. It throws, having
 * changed nothing, for a request that is wrong. The work is done only if the report has no failure and no remainder.
 */
export async function eraseValues(paths: readonly string[], given: EraseRequest): Promise<EraseReport> {
  const request = checkRequest(given);
  const survey = await surveyPaths(paths, request);
  const log = new ErasureLog(request.recorder);
  const outcomes: RunOutcome[] = [];
  const failed: { bundle: string; error: unknown }[] = [];
  const attempt = (folder: Folder, work: Promise<unknown>): Promise<unknown> =>
    work.catch((error: unknown) => failed.push({ bundle: folder.path, error }));

  for (const folder of survey.selected)
    await attempt(
      folder,
      eraseRun(folder, request, log).then((outcome) => outcomes.push(outcome)),
    );
  for (const folder of request.dryRun ? [] : survey.untidy)
    await attempt(
      folder,
      withRunLock(folder.path, async () => {}),
    );

  for (const { bundle, run } of outcomes) if (run && survey.search?.inText(run)) survey.note(bundle, 'name');
  noteHardLinks(outcomes, survey);
  // Another erase may have left nothing to select.
  const erased = outcomes
    .filter(({ items }) => items.length > 0)
    .map(({ run: _run, replaced: _replaced, ...run }): ErasedRun => run);
  return { searched: survey.runs, erased, failed, remains: survey.remains };
}

function checkRequest(request: EraseRequest): EraseRequest {
  const { calls = [], tools = [], matches = [], all } = request;
  checkSelectors(request);
  if (!all && calls.length + tools.length + matches.length === 0)
    throw new ErasureError('usage', 'nothing is selected');
  const reason = request.reason.trim().toWellFormed();
  if (reason === '' || reason.length > MAX_REASON_LENGTH)
    throw new ErasureError('usage', `the reason must have 1 to ${MAX_REASON_LENGTH} characters`);
  if (new TextSearch(matches).inText(reason)) {
    throw new ErasureError(
      'usage',
      "the reason holds the text to erase, and is kept for good; give the request's number instead",
    );
  }
  return { ...request, reason };
}

async function surveyPaths(paths: readonly string[], request: EraseRequest): Promise<Survey> {
  const survey = new Survey(request, besideFinder(request));
  for (const path of paths) await survey.add(path);

  // What could not be read may have what is missed here, and is reported anyway.
  if (survey.remains.some(({ kind }) => kind === 'failed' || kind === 'unsealed')) return survey;
  if (survey.runs === 0 && survey.remains.length === 0) throw noBundleIn(paths.join(', '));
  const unused = survey.unused.describe();
  if (unused !== undefined) throw new ErasureError('no_match', `there is ${unused}, so nothing was erased`);
  return survey;
}

/** The new file replaces one name of the old. Its other names keep the openings, unless they were erased from too. */
function noteHardLinks(outcomes: readonly RunOutcome[], survey: Survey): void {
  const files = new Map<string, { bundle: string; inode: bigint; names: bigint }>();
  for (const { bundle, replaced } of outcomes) {
    if (replaced === undefined) continue;
    const key = `${replaced.dev} ${replaced.ino}`;
    const earlier = files.get(key)?.names;
    files.set(key, { bundle, inode: replaced.ino, names: (earlier || replaced.nlink) - 1n });
  }
  for (const { bundle, inode, names } of files.values())
    if (names > 0n) survey.note(bundle, 'hard_link', true, String(inode));
}
