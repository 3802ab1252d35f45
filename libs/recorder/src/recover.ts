import { existsSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { violationsOf } from '#anchor';
import { BundleError, inspectBundle, MANIFEST_FILE, type Inspection, type RunHeading } from '#bundle';
import { folderFiles } from '#bundle/node';
import { checkRunName, LogUnavailableError } from '#client';
import { meetsQuorum, verifyCheckpointSignatures, withStrictestQuorums } from '#tlog';
import { dateProblem, markFault } from '#verify';
import { logInEnvironment, markClient, parsedTrust, type LogOptions } from './anchoring/log-options.js';
import { RecorderError } from './errors.js';
import { Journal, type Heading } from './journal/journal.js';
import { writeBundle } from './journal/write-bundle.js';
import { Replay } from './replay.js';

/** In the provenance of a recovered bundle, so that it does not pass for a run that ended. */
const RECOVERED = 'holdfast:recovered-from-journal';

export interface RecoverOptions {
  /** Default: HOLDFAST_TRUST and HOLDFAST_URL. No credential is needed. */
  readonly log?: LogOptions | false;
  /** Whose marks to check. Default: what the journal says, which whoever could edit the run could edit too. */
  readonly recorder?: string;
  readonly name?: string;
}

export type MarkCheck =
  /** The run was not being anchored. */
  | { readonly status: 'none' }
  /** Each of the `count` marks that the log lists lies on the bundle's chain; the furthest is after `events`. */
  | {
      readonly status: 'hold';
      readonly count: number;
      readonly events: number;
      /** How many of them lack the trust file's quorum, if any do. */
      readonly unwitnessed?: number;
    }
  | {
      readonly status: 'broken';
      readonly code: 'mark_off_chain' | 'mark_past_end' | 'manifest_mismatch' | 'time_ahead';
      readonly message: string;
    }
  | { readonly status: 'unchecked'; readonly message: string };

export interface RecoveredRun {
  readonly folder: string;
  readonly root: string;
  readonly events: number;
  /** Its name in the log. */
  readonly name?: string;
  /** Calls after the last whole step. The bundle lacks them, but their tools may have run. */
  readonly unfinished: readonly {
    readonly step: number;
    readonly tool: string;
    readonly answered: boolean;
  }[];
  readonly marks: MarkCheck;
  /** Where the journal is, if it was kept: it holds unfinished calls, or the marks are not settled. */
  readonly journalPath?: string;
}

/** Makes the folder of a run that died into a bundle, up to its last whole step. It sends nothing to the log. */
export async function recoverRun(path: string, options: RecoverOptions = {}): Promise<RecoveredRun> {
  const folder = resolve(path);
  const log = options.log ?? logInEnvironment();
  const journal = await Journal.reopen(folder);
  let dispose: ((path: string) => void) | undefined;
  try {
    const name = options.name ?? journal.heading.run;
    if (name !== undefined) checkRunName(name);
    const bundle = await finishBundle(journal);
    const marks = await checkMarks(bundle, log, options.recorder ?? journal.recorder, name);
    const unfinished = [...journal.eventIndex.unfinished()];
    if (unfinished.length === 0 && (marks.status === 'none' || marks.status === 'hold')) dispose = rmSync;
    const journalPath = dispose ? undefined : journal.file.path;
    return { folder, root: bundle.root, events: bundle.events, name, unfinished, marks, journalPath };
  } finally {
    await journal.close(dispose);
  }
}

/** A bundle that is there already, from a seal or a recovery that got that far, is left as it is. */
async function finishBundle(journal: Journal): Promise<Inspection> {
  const { folder, eventIndex } = journal;
  let cause: string;
  try {
    if (!existsSync(join(folder, MANIFEST_FILE)))
      await writeBundle(folder, await headingOf(journal), eventIndex);
    const bundle = await inspectBundle(folderFiles(folder));
    if (bundle.intact && bundle.root === eventIndex.whole.root) return bundle;
    cause = bundle.intact ? 'the bundle that is there has another root' : bundle.findings[0]!.message;
  } catch (error) {
    if (!(error instanceof BundleError || error instanceof TypeError)) throw error;
    cause = error.message;
  }
  throw new RecorderError('damaged_journal', `${journal.file.path} gives no sound bundle: ${cause}`);
}

async function headingOf(journal: Journal): Promise<Heading & RunHeading> {
  const { source, meta } = journal.heading;
  const heading = source ? (await Replay.open(source.path)).compare(journal) : journal.heading;
  const variability_factors = [...meta.provenance.variability_factors, RECOVERED];
  return { ...heading, meta: { ...meta, provenance: { ...meta.provenance, variability_factors } } };
}

async function checkMarks(
  bundle: Inspection,
  log: LogOptions | false | undefined,
  recorder?: string,
  run?: string,
): Promise<MarkCheck> {
  const unchecked = (message: string): MarkCheck => ({ status: 'unchecked', message });
  if (run === undefined) {
    return recorder === undefined
      ? { status: 'none' }
      : unchecked('the journal names no run, so its name must be given');
  }
  if (!log) return unchecked(`no trust file says which log holds the marks of ${run}; set HOLDFAST_TRUST`);
  if (recorder === undefined)
    return unchecked(`the log never acknowledged ${run}, so its recorder must be given`);
  let [count, furthest, unwitnessed] = [0, 0, 0];
  let latest: number | undefined;
  let uncertainty: string | undefined;
  const [client, trust] = [markClient(log), withStrictestQuorums(parsedTrust(log))];
  try {
    for await (const { index, entry, checkpoint } of client.entries({ recorder, run })) {
      const { events = bundle.events } = entry;
      const what = entry.events === undefined ? 'sealed' : `marked after ${events} events`;
      const code = markFault({ index, entry }, bundle)?.kind;
      if (code !== undefined) {
        const fault =
          code === 'mark_past_end'
            ? `has only ${bundle.events}: it was cut short`
            : 'gives another state: it was rewritten';
        return {
          status: 'broken',
          code,
          message: `run ${recorder}/${run} was ${what} (entry ${index}), but the journal ${fault}`,
        };
      }
      if (entry.manifest !== undefined && entry.manifest !== bundle.manifestHash) {
        const message = `run ${recorder}/${run} is sealed already (entry ${index}), with this root but other files; use the bundle that was sealed`;
        return { status: 'broken', code: 'manifest_mismatch', message };
      }
      const cosigned = verifyCheckpointSignatures(checkpoint.note, trust);
      const misdated = dateProblem({ index, entry }, cosigned.witnessedAt);
      if (misdated?.standing === 'against')
        return { status: 'broken', code: 'time_ahead', message: misdated.message };
      uncertainty ??= misdated?.message;
      const prior = { occupant: undefined, seal: undefined, latestMark: latest, lastTime: entry.time };
      if (violationsOf(entry, prior).length > 0)
        uncertainty ??= `the log's list of marks does not fit entry ${index}, whose previous mark is ${entry.previous === undefined ? 'none' : `entry ${entry.previous}`}`;
      latest = index;
      if (entry.events !== undefined) count++;
      if (entry.events !== undefined && !meetsQuorum(cosigned)) unwitnessed++;
      furthest = Math.max(furthest, events);
    }
  } catch (error) {
    if (error instanceof LogUnavailableError) return unchecked(error.message);
    throw error;
  }
  if (uncertainty !== undefined) return unchecked(uncertainty);
  return count > 0
    ? { status: 'hold', count, events: furthest, ...(unwitnessed > 0 && { unwitnessed }) }
    : unchecked(`the log lists no mark of ${recorder}/${run}`);
}
