// A client starts the same command again and again, and sometimes twice at once. Each start is a run of its own.
import { randomBytes } from 'node:crypto';
import { accessSync, constants, existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import { JOURNAL_FILE, MANIFEST_FILE } from '#bundle';
import { checkRunName } from '#client';
import {
  checkFolderPath,
  prefixedRunName,
  RecorderError,
  recoverRun,
  startRunWithPolicy,
  type Policy,
  type RecoveredRun,
  type RecoverOptions,
  type OwnRun,
  type RunOptions,
} from '#recorder';
import { McpError } from './errors.js';

/** With `runPrefix`, `out` is a folder for many runs, and each is named after the time of its start. */
export type RunSettings = RunOptions & { readonly runPrefix?: string };

export type Recovery =
  | { readonly folder: string; readonly recovered: RecoveredRun }
  | { readonly folder: string; readonly error: Error };

export interface StartedRun {
  readonly run: OwnRun;
  readonly folder: string;
}

const TAKEN = ['output_exists', 'run_alive', 'name_taken'];

/** Throws on a mistake that shows in the settings themselves. */
export function checkSettings({ out, name, runPrefix }: RunSettings): void {
  checkFolderPath(out);
  if (runPrefix !== undefined) checkRunName(prefixedRunName(runPrefix, newStamp()));
  else if (name !== undefined) checkRunName(name.trim());
}

/**
 * Whether the folders show that the run cannot start. It changes nothing. An unsealed run in `out` does not count,
 * since it may be the session for which this process is only the probe.
 */
export function cannotStart({ out, runPrefix, replay }: RunSettings): boolean {
  const folder = resolve(out);
  if (replay !== undefined && !existsSync(join(replay, MANIFEST_FILE))) return true;
  let nearest = folder;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  try {
    accessSync(nearest, constants.W_OK);
    if (!statSync(nearest).isDirectory()) return true;
    if (runPrefix !== undefined) return isRunFolder(folder);
    if (existsSync(folder + RECEIPT_EXTENSION)) return true;
    return nearest === folder && !lacksBundle(folder) && readdirSync(folder).length > 0;
  } catch {
    return true;
  }
}

export async function startRunInFolder(
  { runPrefix, ...options }: RunSettings,
  policy: Policy | undefined,
): Promise<StartedRun> {
  const start = async (folder: string, name?: string): Promise<StartedRun> => ({
    run: await startRunWithPolicy({ ...options, out: folder, name }, policy),
    folder,
  });
  const out = resolve(options.out);
  if (runPrefix !== undefined) {
    // Whatever lay inside a bundle would be hidden from verify and audit.
    if (isRunFolder(out))
      throw new McpError(
        'file_exists',
        `${out} is one run's folder; with --run-prefix, --out is a folder for many`,
      );
    const stamp = newStamp();
    return start(join(out, stamp), prefixedRunName(runPrefix, stamp));
  }
  try {
    return await start(out, options.name);
  } catch (error) {
    // To record elsewhere unasked would leave the earlier run where this one is looked for.
    if (!(error instanceof RecorderError) || !TAKEN.includes(error.code)) throw error;
    throw new RecorderError(
      error.code,
      `${error.message}; with --run-prefix each start gets a folder and a name of its own`,
    );
  }
}

/** Makes bundles of the runs beside `own` whose process was killed. Sealing one is final, and so is left to a person. */
export async function* recoverKilledRuns(own: string, options: RecoverOptions): AsyncGenerator<Recovery> {
  for (const name of readdirSync(resolve(own, '..'))) {
    const folder = resolve(own, '..', name);
    if (folder === own || !lacksBundle(folder)) continue;
    try {
      yield { folder, recovered: await recoverRun(folder, options) };
    } catch (thrown) {
      const error = thrown as RecorderError;
      if (error.code !== 'run_alive' && lacksBundle(folder)) yield { folder, error };
    }
  }
}

/** A journal alone does not say so: recovery keeps one that has unfinished calls. */
function lacksBundle(folder: string): boolean {
  return existsSync(join(folder, JOURNAL_FILE)) && !existsSync(join(folder, MANIFEST_FILE));
}

function newStamp(): string {
  return `${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}-${randomBytes(4).toString('hex')}`;
}

function isRunFolder(folder: string): boolean {
  return [MANIFEST_FILE, JOURNAL_FILE].some((name) => existsSync(join(folder, name)));
}
