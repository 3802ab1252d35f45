import { once } from 'node:events';
import { readErasure, type Erasure, type Inspection } from '#bundle';
import { bundleReading, checkSelectors, readActivity, selectAll, type Selectors } from '#verify';
import { fromEnvironment } from '../flags/options.js';
import { findTrust } from '../flags/trust-file.js';
import { describeFailure, ExitStatus, worstExitStatus, type Failure } from '../output/failure.js';
import { warn } from '../output/print.js';
import { Progress } from '../output/progress.js';
import { findBundleSubjects, withUnusedLog, type BundleSubject } from '../verify/evidence.js';
import type { VerifyFlags } from '../verify/flags.js';
import { EXIT_STATUSES } from '../verify/run.js';
import { JsonFormat } from './json.js';
import { isSearch, isWorthSaying, Tally, toReading, type Format, type Reading } from './reading.js';
import { TextFormat } from './text.js';

export interface ShowFlags extends VerifyFlags {
  readonly call?: readonly number[];
  readonly tool?: readonly string[];
  readonly match?: readonly string[];
  readonly wholeWord?: boolean;
  readonly refused?: boolean;
  readonly label?: Selectors['labels'];
  readonly csv?: boolean;
  readonly full?: boolean;
}

/** With any of these, a missing trust file is an error, as it is for `verify`. */
const NEED_A_LOG = [
  'receipt',
  'receipts',
  'log',
  'recorder',
  'run',
  'origin',
  'recorderKey',
  'before',
  'requireManifest',
  'requireMarks',
] as const;
const WIDTH = { least: 40, usual: 80 } as const;
const ROWS_ON_A_TERMINAL = 40;
const WRITE_SIZE = 2 ** 16;

export async function show(paths: readonly string[], given: ShowFlags): Promise<void> {
  const selectors = {
    calls: given.call,
    tools: given.tool,
    matches: given.match,
    wholeWords: given.wholeWord,
    refused: given.refused,
    labels: given.label,
  };
  checkSelectors(selectors);
  const flags = asksNoLog(given) ? { ...given, unanchored: true } : given;
  const { subjects, options, passedOver } = await findBundleSubjects(paths, flags);

  const isFiltered = subjects.length > 1 && isSearch(selectors);
  const format = await formatFor(flags, isFiltered && options.trust === undefined);
  const progress = new Progress('reading', subjects.length);
  const tally = new Tally();
  const failures: Failure[] = [];
  await write(format.start());
  for (const subject of subjects) {
    try {
      const reading = await read(subject, selectors, flags);
      const { ok, standing, code, message } = reading.verdict;
      if (!ok)
        failures.push({
          code: code!,
          message: `${subject.name}: ${message}`,
          exitStatus: EXIT_STATUSES[standing],
        });
      tally.add(reading);
      if (!isFiltered || isWorthSaying(reading)) {
        progress.clear();
        await write(format.run(reading));
      }
    } catch (error) {
      // The output has begun, and the other bundles can still be read.
      const failure = describeFailure(error);
      failures.push({ ...failure, message: `${subject.name}: ${failure.message}` });
      tally.add({ status: 'could_not_tell' });
      warn(failures.at(-1)!.message);
    }
    progress.advance();
  }

  const exitStatus = worstExitStatus(failures.map((failure) => failure.exitStatus));
  const { code, message } = failures.find((failure) => failure.exitStatus === exitStatus) ?? {};
  // A failure to write may have set it already.
  if (exitStatus !== ExitStatus.ok) process.exitCode = exitStatus;
  const json = {
    ok: exitStatus === ExitStatus.ok,
    code,
    message,
    statuses: Object.fromEntries(tally.statuses),
    ...(passedOver.length > 0 && { passedOver }),
  };
  const advice =
    options.trust === undefined && !given.unanchored
      ? ['Whoever can change a bundle can make it agree with itself. To check it, give --trust.']
      : [];
  await write(format.end({ summary: [...tally.lines(selectors), ...advice], json }));
}

/** A newcomer has no trust file, and must still be able to read a bundle. */
function asksNoLog(flags: ShowFlags): boolean {
  const isAsked = flags.expect !== undefined || NEED_A_LOG.some((name) => flags[name] !== undefined);
  return !isAsked && !flags.unanchored && findTrust(flags) === undefined;
}

async function read(subject: BundleSubject, selectors: Selectors, flags: ShowFlags): Promise<Reading> {
  const files = subject.bundle.open();
  const { verdict, bundle, erased } = await bundleReading(files, subject.options);
  const erases = bundle && (await erasureIn(bundle));
  const activity = erases
    ? { root: bundle.root, hidden: false, labels: [], items: [] }
    : bundle && (await readActivity(files, bundle, erased));
  const selection = activity && selectAll(activity, selectors);
  return toReading(
    { name: subject.name, verdict: withUnusedLog(verdict, flags), activity, selection, erases },
    selectors,
  );
}

/** Only a bundle that holds nothing else, or a run could keep its calls from a reader by looking like one. */
async function erasureIn(bundle: Inspection): Promise<Erasure | undefined> {
  return readErasure(bundle.records!) && (await import('#recorder')).plainErasureIn(bundle);
}

async function formatFor(flags: ShowFlags, startsUnchecked: boolean): Promise<Format> {
  if (flags.json) return new JsonFormat();
  if (flags.csv) return new (await import('./csv.js')).CsvFormat();
  const { stdout, stderr } = process;
  // Through a pager, stderr is still the terminal.
  const columns = Number(fromEnvironment('COLUMNS')) || stdout.columns || stderr.columns || WIDTH.usual;
  const isWhole = !stdout.isTTY || flags.full || flags.call !== undefined || flags.match !== undefined;
  return new TextFormat({
    width: Math.max(WIDTH.least, columns),
    maxRows: isWhole ? Infinity : ROWS_ON_A_TERMINAL,
    startsUnchecked,
  });
}

/** When the reader has left, as `head` does, the bundles are still verified, for the exit status. */
async function write(pieces: Iterable<string>): Promise<void> {
  const { stdout } = process;
  let text = '';
  const flush = async (): Promise<void> => {
    if (!stdout.write(text) && !stdout.errored) await once(stdout, 'drain').catch(() => {});
    text = '';
  };
  for (const piece of pieces) {
    if (stdout.errored) return;
    text += piece;
    if (text.length >= WRITE_SIZE) await flush();
  }
  if (text !== '' && !stdout.errored) await flush();
}
