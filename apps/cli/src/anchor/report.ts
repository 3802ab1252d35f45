import { ClientError, type Anchored } from '#client';
import type { ProvedEntry } from '#anchor';
import { UnverifiedError } from '#recorder';
import type { SignedCheckpoint } from '#tlog';
import type { Verdict } from '#verify';
import { describeFailure, ExitStatus, worstExitStatus, type Failure } from '../output/failure.js';
import { count, finish, warn, type OutputOptions } from '../output/print.js';
import { targetName } from '../flags/targets.js';
import { reservations } from '../verify/report.js';
import type { Job } from './plan.js';

export interface JobResult extends Partial<Pick<Verdict, 'marks' | 'unchecked'>> {
  readonly job: Job;
  /** Absent if the bundle gave none. */
  readonly root?: string;
  /** Together with `error` if it does not verify, or the receipt could not be saved. */
  readonly anchored?: Anchored;
  /** Where a different receipt that was in the way is now. */
  readonly keptAs?: string;
  readonly error?: unknown;
}

type Described = JobResult & { readonly failure?: Failure };

/** What was anchored goes to stdout, and what was not, to stderr. */
export function report(jobResults: readonly JobResult[], several: boolean, options: OutputOptions): void {
  const results = jobResults.map((result): Described => ({ ...result, failure: failureOf(result) }));
  const failures = results.flatMap(({ failure }) => failure ?? []);
  const exitStatus = worstExitStatus(failures.map((failure) => failure.exitStatus));
  warnOfFailures(results);
  if (!several)
    return finish({ exitStatus, json: toJson(results[0]!), lines: details(results[0]!) }, options);

  const worst = failures.find((failure) => failure.exitStatus === exitStatus);
  const json = { code: worst?.code, message: worst?.message, results: results.map(toJson) };
  finish({ exitStatus, json, lines: [...results.flatMap(oneLine), summary(results)] }, options);
}

function failureOf({ error, anchored }: JobResult): Failure | undefined {
  if (error === undefined) return undefined;
  const failure = describeFailure(error);
  if (anchored === undefined) return failure;
  const advice = (error instanceof UnverifiedError && error.advice) || 'anchor it again to get the receipt';
  return { ...failure, message: `it is entry ${anchored.index}, but ${failure.message}; ${advice}` };
}

/** A failure of the log affects many bundles alike, and is said once. */
function warnOfFailures(results: readonly Described[]): void {
  const affected = new Map<string, string[]>();
  for (const { job, keptAs, failure } of results) {
    if (keptAs !== undefined) warn(`${job.receiptPath} held a different receipt, which is now ${keptAs}`);
    if (failure === undefined) continue;
    if (!affected.has(failure.message)) affected.set(failure.message, []);
    affected.get(failure.message)!.push(targetName(job.target));
  }
  for (const [message, [first, ...others]] of affected) {
    warn(`${first}${others.length > 0 ? ` and ${others.length} more` : ''}: ${message}`);
  }
}

function toJson({ job, root, anchored, keptAs, marks, unchecked, error, failure }: Described): object {
  const proved = error instanceof ClientError ? error.proved : undefined;
  return {
    ok: failure === undefined,
    code: failure?.code,
    message: failure?.message,
    bundle: job.target.kind === 'bundle' ? job.target.path : undefined,
    root,
    run: job.run,
    ...(anchored && { created: anchored.created, ...entryJson(anchored) }),
    ...(proved &&
      (failure?.exitStatus === ExitStatus.checkFailed ? { original: entryJson(proved) } : entryJson(proved))),
    ...(failure === undefined && { receipt: job.receiptPath, replacedReceipt: keptAs, marks, unchecked }),
  };
}

function entryJson({ index, entry, checkpoint, recorderKey }: ProvedEntry<SignedCheckpoint>): object {
  const { time, recorder, run, root, manifest } = entry;
  const { origin, witnessedAt } = checkpoint;
  const witnessedTime = witnessedAt === undefined ? undefined : showTime(witnessedAt * 1000);
  return { origin, index, time: showTime(time), witnessedTime, recorder, recorderKey, run, root, manifest };
}

function details({ job, anchored, unchecked, failure }: Described): string[] {
  if (anchored === undefined || failure !== undefined) return [];
  const { index, entry, checkpoint, created, recorderKey } = anchored;
  const name = targetName(job.target);
  const rows = {
    root: entry.root,
    manifest: entry.manifest,
    recorder: `${entry.recorder}${recorderKey === undefined ? '' : `, signed with ${recorderKey}`}`,
    run: entry.run ?? '(no name; --run gives one, so that no other root can pose as this run)',
    time: showTime(entry.time),
    witnessed: checkpoint.witnessedAt === undefined ? undefined : showTime(checkpoint.witnessedAt * 1000),
    receipt: job.receiptPath,
  };
  const where = `entry ${index} of ${checkpoint.origin}${reservations(unchecked)}`;
  return [
    created
      ? `Anchored ${name} as a new entry: ${where}`
      : `${name} was already anchored at ${rows.time}: ${where}`,
    ...Object.entries(rows).flatMap(([label, value]) =>
      value === undefined ? [] : `  ${label.padEnd(10)}${value}`,
    ),
  ];
}

function oneLine({ job, anchored, unchecked, failure }: Described): string {
  const name = targetName(job.target);
  if (anchored === undefined || failure !== undefined) return `FAILED    ${name}: ${failure?.code}`;
  const { index, entry, created } = anchored;
  const run = entry.run === undefined ? '' : `, run ${entry.recorder}/${entry.run}`;
  return `${created ? 'new     ' : 'already '}  ${name}: entry ${index}${run}, ${showTime(entry.time)}${reservations(unchecked)}`;
}

function summary(results: readonly Described[]): string {
  const done = results.filter(({ failure }) => failure === undefined);
  const created = done.filter(({ anchored }) => anchored?.created).length;
  const open = done.filter(({ unchecked }) => unchecked?.length).length;
  const failed = results.length - done.length;
  return `${count(results.length, 'run')}: ${created} new, ${done.length - created} already anchored, ${failed} failed.${open === 0 ? '' : ` Something was left unchecked in ${open}.`}`;
}

/** An entry may hold a time that no date can. */
function showTime(milliseconds: number): string {
  return new Date(milliseconds).toJSON() ?? String(milliseconds);
}
