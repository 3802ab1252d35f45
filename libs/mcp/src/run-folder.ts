// A client starts the same command again and again, and sometimes twice at once. Each start is a run of its own.
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { JOURNAL_FILE, MANIFEST_FILE } from '#bundle';
import {
  prefixedRunName,
  RecorderError,
  recoverRun,
  startRunWithPolicy,
  type Policy,
  type RecoveredRun,
  type RecoverOptions,
  type Run,
  type RunOptions,
} from '#recorder';
import { McpError } from './errors.js';

/** With `runPrefix`, `out` is a folder for many runs, and each is named after the time of its start. */
export type RunSettings = RunOptions & { readonly runPrefix?: string };

export type Recovery =
  | { readonly folder: string; readonly recovered: RecoveredRun }
  | { readonly folder: string; readonly error: Error };

const TAKEN = ['output_exists', 'run_alive', 'name_taken'];

export async function startRunInFolder(
  { runPrefix, ...options }: RunSettings,
  policy: Policy | undefined,
): Promise<{ run: Run; folder: string }> {
  const start = async (folder: string, name?: string): Promise<{ run: Run; folder: string }> => ({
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
    const stamp = `${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}-${randomBytes(4).toString('hex')}`;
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

function isRunFolder(folder: string): boolean {
  return [MANIFEST_FILE, JOURNAL_FILE].some((name) => existsSync(join(folder, name)));
}
