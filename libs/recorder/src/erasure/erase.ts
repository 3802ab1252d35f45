import { noBundleIn, type Folder } from '#bundle';
import { DiskFolder } from '#bundle/node';
import { BesideFinder, checkSelectors, TextSearch } from '#verify';
import { eraseRun, type RunOutcome } from './erase-run.js';
import { ErasureLog } from './erasure-log.js';
import { ErasureError, type ErasedRun, type EraseReport, type EraseRequest } from './request.js';
import { withRunLock } from './run-lock.js';
import { Survey, type SelectedRun } from './survey.js';

const MAX_REASON_LENGTH = 1000;
/** Runs are erased from together, since each waits for a cosignature, which a busy log gets every 10 seconds. */
const BATCH = { runs: 32, bytes: 16 * 2 ** 20 } as const;

/**
 * Destroys the selected openings of every run under the paths, each after its erasure is logged. It throws, having
 * changed nothing, for a request that is wrong. The work is done only if the report has no failure and no remainder.
 */
export async function eraseValues(paths: readonly string[], given: EraseRequest): Promise<EraseReport> {
  const request = checkRequest(given);
  // One for all runs, so that the folder around them is listed once.
  const finder = new BesideFinder({
    receiptsFolder: request.receipts === undefined ? undefined : new DiskFolder(request.receipts),
  });
  const survey = await surveyPaths(paths, request, finder);
  const log = new ErasureLog(request.recorder);
  const outcomes: RunOutcome[] = [];
  const failed: { bundle: string; error: unknown }[] = [];

  for (const batch of batchesOf(survey.selected)) {
    const results = await Promise.allSettled(batch.map((folder) => eraseRun(folder, request, log, finder)));
    for (const [i, result] of results.entries()) {
      if (result.status === 'fulfilled') outcomes.push(result.value);
      else failed.push({ bundle: batch[i]!.path, error: result.reason });
    }
    request.onProgress?.(outcomes.length + failed.length, survey.selected.length);
  }
  for (const { path } of request.dryRun ? [] : survey.untidy)
    await withRunLock(path, async () => {}).catch((error: unknown) => failed.push({ bundle: path, error }));

  for (const { bundle, run } of outcomes) if (run && survey.search?.inText(run)) survey.note(bundle, 'name');
  noteHardLinks(outcomes, survey);
  // Another erase may have left nothing to select.
  const erased = outcomes
    .filter(({ items }) => items.length > 0)
    .map(({ run: _run, replaced: _replaced, needsLog: _needsLog, ...run }): ErasedRun => run);
  const unmatched = [...survey.unmatched.keys()];
  const { runs: searched, left, earlier, remains } = survey;
  const needsLog = outcomes.some((outcome) => outcome.needsLog);
  return { searched, unmatched, erased, left, earlier, needsLog, failed, remains };
}

function* batchesOf(runs: readonly SelectedRun[]): Generator<Folder[]> {
  let batch: Folder[] = [];
  let total = 0;
  for (const { folder, bytes } of runs) {
    if (batch.length === BATCH.runs || (batch.length > 0 && total + bytes > BATCH.bytes)) {
      yield batch;
      [batch, total] = [[], 0];
    }
    batch.push(folder);
    total += bytes;
  }
  if (batch.length > 0) yield batch;
}

function checkRequest(request: EraseRequest): EraseRequest {
  const { calls = [], tools = [], matches = [], all } = request;
  checkSelectors(request);
  const kinds = [all, calls.length, tools.length, matches.length].filter(Boolean).length;
  if (kinds === 0) throw new ErasureError('usage', 'nothing is selected');
  if (kinds > 1) {
    throw new ErasureError(
      'usage',
      'select by call, by tool or by text, and not by two of them, which would not narrow each other as in "holdfast show"; ' +
        'to erase only what that lists, give the numbers of its calls',
    );
  }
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

async function surveyPaths(
  paths: readonly string[],
  request: EraseRequest,
  finder: BesideFinder,
): Promise<Survey> {
  const survey = new Survey(request, finder);
  for (const path of paths) await survey.add(path);
  survey.ambiguous.refuse('nothing was erased');
  const { size } = new Set(survey.selected.map(({ root }) => root));
  if (request.calls?.length && size > paths.length) {
    throw new ErasureError(
      'usage',
      `a call's number means another call in each of the ${size} runs there, so nothing was erased; give each run's own folder`,
    );
  }

  // What could not be read may have what is missed here, and is reported anyway.
  if (survey.remains.some(({ kind }) => kind === 'failed' || kind === 'unsealed')) return survey;
  if (survey.runs === 0 && survey.remains.length === 0) throw noBundleIn(paths.join(', '));
  const unused = survey.unused.describe();
  if (unused !== undefined) throw new ErasureError('no_match', `there is ${unused}, so nothing was erased`);
  return survey;
}

/** The new file replaces one name of the old. Its other names keep the openings, unless they were erased from too. */
function noteHardLinks(outcomes: readonly RunOutcome[], survey: Survey): void {
  const files = new Map<string, { bundle: string; inode: bigint; names: number; replaced: number }>();
  for (const { bundle, replaced } of outcomes) {
    if (replaced === undefined) continue;
    const key = `${replaced.dev} ${replaced.ino}`;
    const file = files.get(key) ?? { bundle, inode: replaced.ino, names: 0, replaced: 0 };
    files.set(key, {
      ...file,
      names: Math.max(file.names, Number(replaced.nlink)),
      replaced: file.replaced + 1,
    });
  }
  for (const { bundle, inode, names, replaced } of files.values())
    if (names > replaced) survey.note(bundle, 'hard_link', true, String(inode));
}
