// Each hook is a new process. A summary lets it go on with a run at the same cost however long the journal is.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { JOURNAL_FILE, OPENINGS_FILE } from '#bundle';
import { removeRemains } from '#service/durable-file';
import type { LogOptions } from '../anchoring/log-options.js';
import { SharedLog } from '../anchoring/shared-log.js';
import { digestOf, KEY_FILE } from '../hiding/hiding.js';
import type { OpeningsSummary } from '../hiding/openings-file.js';
import type { IndexSummary } from '../journal/event-index.js';
import { SUMMARY_FILE, type Journal } from '../journal/journal.js';
import type { WriterSummary } from '../journal/step-writer.js';
import type { Ruling } from '../policy/gate.js';
import type { RecordingParts } from '../recording.js';

const FORMAT = 'holdfast/journal-summary/v1';

export interface Summary {
  readonly format: typeof FORMAT;
  /** The journal's, in bytes. With any other length the summary is out of date. */
  readonly length: number;
  readonly run?: string;
  /** The chain's state before any event. */
  readonly firstRoot: string;
  readonly index: IndexSummary;
  readonly writer: WriterSummary;
  /** Only in a hidden run. */
  readonly openings?: OpeningsSummary;
  readonly budgets: number[];
  /** Those of the open calls that have one. */
  readonly rulings: Readonly<Record<number, Ruling>>;
}

/** Undefined if there is none that can be read, as a loss of power may leave it. */
export function readSummary(folder: string): Summary | undefined {
  try {
    const summary = JSON.parse(readFileSync(join(folder, SUMMARY_FILE), 'utf8')) as Summary;
    return summary.format === FORMAT ? summary : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the summary is up to date, and has stood in for the journal's lines. */
export function restoreFrom(
  { length, index, openings }: Summary,
  { file, eventIndex, hiding }: Journal,
): boolean {
  if ((hiding && !(openings && hiding.openings.fits(openings))) || !file.skipTo(length)) return false;
  eventIndex.restore(index);
  hiding?.openings.restore(openings!);
  return true;
}

/** Never throws: without it, the next process reads the journal. */
export function writeSummary({ journal, writer, gate }: RecordingParts, rulings: Summary['rulings']): void {
  const { folder, heading, file, eventIndex, hiding } = journal;
  const path = join(folder, SUMMARY_FILE);
  try {
    const summary: Summary = {
      format: FORMAT,
      length: file.length,
      run: heading.run,
      firstRoot: eventIndex.chain.stateAt(0)!,
      index: eventIndex.summarize(),
      writer: writer.summarize(),
      openings: hiding?.openings.summarize(
        Array.from(eventIndex.unplaced.values(), ({ line }) => digestOf(line.request.arguments)),
      ),
      budgets: gate.budgets,
      rulings,
    };
    writeFileSync(`${path}.tmp`, JSON.stringify(summary));
    renameSync(`${path}.tmp`, path);
  } catch {
    removeRemains(`${path}.tmp`);
  }
}

/** Marks a run as far as its summary goes. It takes no lock, so no hook waits for the log. */
export async function markLater(folder: string, options: LogOptions): Promise<void> {
  const { run, firstRoot, index, openings } = readSummary(folder) ?? {};
  if (run === undefined) return;
  // Else a loss of power could leave a journal that falls short of its marks.
  for (const name of openings ? [OPENINGS_FILE, KEY_FILE, JOURNAL_FILE] : [JOURNAL_FILE]) {
    const file = await open(join(folder, name), 'r+');
    await file.datasync().finally(() => file.close());
  }
  const log = SharedLog.for(options);
  await log.identify();
  await log.retrying.send({ run, events: 0, root: firstRoot! });
  await log.retrying.send({ run, events: index!.events, root: index!.root });
}
