// A run's folder while it is being recorded: a lock, and a journal whose first line is the heading.
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import {
  canonicalJson,
  decodeUtf8,
  JOURNAL_FILE,
  MANIFEST_FILE,
  OPENINGS_FILE,
  isHiddenRun,
  parseMeta,
  type Meta,
} from '#bundle';
import { removeRemains, syncFolderAsync } from '#service/durable-file';
import { lockDataFolder, type FolderLock } from '#service/lock';
import { RecorderError } from '../errors.js';
import { Hiding, KEY_FILE } from '../hiding/hiding.js';
import type { RunOptions } from '../options.js';
import { EventIndex } from './event-index.js';
import { JournalFile } from './journal-file.js';
import { isFacts, parseLine, type CallLine, type Facts } from './lines.js';

const FORMAT = 'holdfast/journal/v2';
/** A hidden run's. A release that cannot hide must refuse it, or would go on with it in the clear. */
const HIDDEN_FORMAT = 'holdfast/hidden-journal/v1';
const FORMATS: readonly unknown[] = ['holdfast/journal/v1', FORMAT, HIDDEN_FORMAT];

/** Beside the journal, for a run that many short processes write. It can be made again from the journal. */
export const SUMMARY_FILE = `${JOURNAL_FILE}.summary`;

export interface Heading {
  readonly agent: string;
  readonly runId: number;
  readonly meta: Meta;
  /** Its name in the log, if it has one. */
  readonly run?: string;
  /** Those that the run must not be found without, even after a crash. */
  readonly labels?: Facts['labels'];
  /** The replayed bundle, as it was named and as an absolute path. */
  readonly source?: { readonly given: string; readonly path: string };
  /** So that a resumed run does not go on under weaker settings by oversight. `policy` is an absolute path. */
  readonly settings?: Pick<RunOptions, 'marks'> & {
    readonly policy?: string;
    readonly redact: boolean;
    readonly secrets: boolean;
  };
}

export class Journal {
  readonly eventIndex: EventIndex;
  readonly facts: Facts = {};

  private constructor(
    readonly folder: string,
    readonly heading: Heading,
    readonly file: JournalFile,
    private readonly lock: FolderLock,
  ) {
    this.eventIndex = new EventIndex(file, heading.meta.witnessed);
    if (heading.labels) this.facts.labels = heading.labels;
  }

  /** Set in a hidden run that can take further lines. */
  get hiding(): Hiding | undefined {
    return this.file.hiding;
  }

  static async create(folder: string, heading: Heading): Promise<Journal> {
    const isHidden = isHiddenRun(heading.meta.witnessed);
    const line = canonicalJson({ format: isHidden ? HIDDEN_FORMAT : FORMAT, ...heading });
    const path = join(folder, JOURNAL_FILE);
    requireUnused(folder);
    return withLock(folder, async (lock) => {
      let file: JournalFile | undefined;
      if (isEmptyJournal(path)) rmSync(path);
      try {
        file = new JournalFile(path, 'ax+');
        file.append(line);
        if (isHidden) file.hiding = new Hiding(folder);
        await syncFolderAsync(folder);
        return new Journal(folder, heading, file, lock);
      } catch (error) {
        for (const name of file ? [KEY_FILE, OPENINGS_FILE, JOURNAL_FILE] : [])
          removeRemains(join(folder, name));
        file?.close();
        const { message } = ((error as Error).cause ?? error) as Error;
        throw new RecorderError(
          'unwritable',
          `cannot write the journal ${path} (${message}), so the run was not started`,
        );
      }
    }).catch((error: RecorderError) => {
      if (error.code === 'unwritable') removeIfEmpty(folder);
      throw error;
    });
  }

  /**
   * Reads the journal of a run that is no longer alive. With `r`, further lines stay in memory; `recover` is
   * that too, but for a hidden run with no bundle yet. `restore` is called after the heading, and says whether it has stood in for the other lines.
   */
  static async reopen(
    folder: string,
    mode: 'r' | 'a+' | 'recover',
    restore?: (journal: Journal) => boolean,
  ): Promise<Journal> {
    const path = join(folder, JOURNAL_FILE);
    requireJournal(folder);
    return withLock(folder, (lock) => {
      // Whoever held the lock may have sealed the run meanwhile.
      requireJournal(folder);
      if (isEmptyJournal(path)) {
        throw new RecorderError(
          'empty_journal',
          `${path} has no whole line, as when the disk is full at a run's start: no tool runs before that line is ` +
            'written, and there is nothing to recover. Remove the folder, or record into it again',
        );
      }
      // Once there is a bundle, its openings may have been erased, and must stay as they are.
      const hides = mode !== 'r' && isHiddenJournal(path) && !existsSync(join(folder, MANIFEST_FILE));
      const file = new JournalFile(path, hides || mode === 'a+' ? 'a+' : 'r');
      let journal: Journal | undefined;
      let number = 1;
      try {
        if (hides) file.hiding = new Hiding(folder);
      } catch (error) {
        file.close();
        throw new RecorderError(
          'unwritable',
          `cannot open the hidden values of ${folder}: ${(error as Error).message}`,
        );
      }
      try {
        for (const [bytes, offset] of file.load()) {
          const text = decodeUtf8(bytes);
          const line = parseLine<CallLine | Facts>(text);
          file.hiding?.openings.noteNeeded(text);
          if (!journal) journal = new Journal(folder, checkHeading(line), file, lock);
          else if (isFacts(line)) Object.assign(journal.facts, line);
          else journal.eventIndex.add(line, offset);
          if (number++ === 1 && restore?.(journal)) return journal;
        }
        file.hiding?.openings.load();
        return journal!;
      } catch (error) {
        file.close();
        if (error instanceof RecorderError) throw error;
        throw new RecorderError(
          'damaged_journal',
          `line ${number} of ${path} cannot be read (${(error as Error).message}); a copy cut short before that line recovers the steps up to it`,
        );
      }
    });
  }

  note(facts: Facts): void {
    this.file.appendOrQueue(canonicalJson(facts));
    Object.assign(this.facts, facts);
  }

  /** For when the bundle is written: a journal that is kept then tells nothing about any hidden value. */
  removeKey(): void {
    if (isHiddenRun(this.heading.meta.witnessed)) removeRemains(join(this.folder, KEY_FILE));
  }

  async close(fate: 'keep' | 'remove'): Promise<void> {
    try {
      this.file.close();
      if (fate === 'remove' || existsSync(join(this.folder, MANIFEST_FILE))) this.removeKey();
      if (fate === 'keep') return;
      for (const name of [SUMMARY_FILE, `${SUMMARY_FILE}.tmp`])
        rmSync(join(this.folder, name), { force: true });
      await unlink(this.file.path);
    } finally {
      await this.lock.release();
    }
  }

  /** For a run that could not start. */
  async discard(): Promise<void> {
    if (this.hiding) removeRemains(this.hiding.openings.path);
    await this.close('remove');
    removeIfEmpty(this.folder);
  }
}

function requireJournal(folder: string): void {
  if (existsSync(join(folder, JOURNAL_FILE))) return;
  throw new RecorderError(
    'no_journal',
    `${folder} has no ${JOURNAL_FILE}: it is sealed already, or is not a run's folder`,
  );
}

function removeIfEmpty(folder: string): void {
  if (readdirSync(folder).length === 0 && folder !== process.cwd()) rmdirSync(folder);
}

/** Whether there is a file that does not reach the end of its heading. */
function isEmptyJournal(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true && firstLine(path) === undefined;
}

function isHiddenJournal(path: string): boolean {
  try {
    return parseLine<{ format?: string }>(decodeUtf8(firstLine(path)!)).format === HIDDEN_FORMAT;
  } catch {
    // Reading the journal reports it.
    return false;
  }
}

function firstLine(path: string): Buffer | undefined {
  const file = new JournalFile(path, 'r');
  try {
    return file.read(0);
  } finally {
    file.close();
  }
}

function checkHeading(record: object): Heading {
  const { format, ...heading } = record as Heading & { format?: string };
  if (!FORMATS.includes(format)) throw new Error(`it is not the heading of a ${FORMAT}`);
  return { ...heading, meta: parseMeta(canonicalJson(heading.meta)) };
}

function requireUnused(folder: string): void {
  const receipt = folder + RECEIPT_EXTENSION;
  if (existsSync(receipt)) throw inUse(`${receipt} is the receipt of an earlier run`);
  let names: string[];
  try {
    mkdirSync(folder, { recursive: true });
    names = readdirSync(folder);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') throw inUse(`${folder} is a file`);
    throw new RecorderError('unwritable', `cannot make the folder ${folder}: ${(error as Error).message}`);
  }
  if (names.length === 1 && isEmptyJournal(join(folder, JOURNAL_FILE))) return;
  if (names.includes(JOURNAL_FILE) && !names.includes(MANIFEST_FILE))
    throw inUse(`${folder} holds an unsealed run, which "holdfast recover" makes into a bundle`);
  if (names.length > 0) throw inUse(`${folder} is not empty`);
}

function inUse(cause: string): RecorderError {
  return new RecorderError(
    'output_exists',
    `${cause}; nothing is overwritten, so record into another folder`,
  );
}

async function withLock(
  folder: string,
  open: (lock: FolderLock) => Journal | Promise<Journal>,
): Promise<Journal> {
  const lock = await lockDataFolder(folder).catch((error: Error & { code: string }) => {
    throw error.code === 'data_folder_locked'
      ? new RecorderError(
          'run_alive',
          `a process is still recording into ${folder}; let it finish, or stop it first`,
        )
      : new RecorderError('unwritable', error.message);
  });
  try {
    return await open(lock);
  } catch (error) {
    await lock.release();
    throw error;
  }
}
