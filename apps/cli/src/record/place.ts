// A client starts the same command again and again, and sometimes twice at once. Each start is a run of its own.
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { MANIFEST_FILE } from '#bundle';
import {
  anchorCommand,
  JOURNAL_FILE,
  RecorderError,
  recoverRun,
  startRunUnder,
  type Policy,
  type Run,
  type RunOptions,
} from '#recorder';
import { prefixedRunName } from '../anchor/plan.js';
import { CliError } from '../output/failure.js';
import { count, warn } from '../output/print.js';

export interface PlaceFlags {
  readonly out: string;
  readonly run?: string;
  readonly runPrefix?: string;
}

const TAKEN = ['output_exists', 'run_alive', 'name_taken'];

type Settings = Omit<RunOptions, 'out' | 'name'> & { readonly loadedPolicy?: Policy };

export async function startInPlace(
  flags: PlaceFlags,
  { loadedPolicy, ...settings }: Settings,
): Promise<{ run: Run; folder: string }> {
  const start = async (folder: string, name?: string): Promise<{ run: Run; folder: string }> => ({
    run: await startRunUnder(loadedPolicy, { ...settings, out: folder, name }),
    folder,
  });
  const out = resolve(flags.out);
  const stamp = `${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}-${randomBytes(4).toString('hex')}`;
  if (flags.runPrefix !== undefined) {
    // Whatever lay inside a bundle would be hidden from verify and audit.
    if (holdsRun(out))
      throw new CliError(
        'file_exists',
        `${out} is one run's folder; with --run-prefix, --out is a folder for many`,
      );
    return start(join(out, stamp), prefixedRunName(flags.runPrefix, stamp));
  }
  try {
    return await start(out, flags.run);
  } catch (error) {
    // To record elsewhere unasked would leave the earlier run where this one is looked for.
    if (!(error instanceof RecorderError) || !TAKEN.includes(error.code)) throw error;
    throw new RecorderError(
      error.code,
      `${error.message}; with --run-prefix each start gets a folder and a name of its own`,
    );
  }
}

/** Makes bundles of the runs in `out` whose process was killed. Sealing one is final, and so is left to a person. */
export async function recoverEarlierRuns(out: string, own: string, { log }: Settings): Promise<void> {
  for (const name of readdirSync(out)) {
    const folder = resolve(out, name);
    if (folder === own || !lacksBundle(folder)) continue;
    try {
      const { name: run, marks, unfinished, journalPath } = await recoverRun(folder, { log });
      warn(`${folder} was left unsealed, and is now a bundle`);
      if ('message' in marks) warn(marks.message);
      else if (run !== undefined) warn(`to seal it: ${anchorCommand(folder, run)}`);
      if (unfinished.length > 0)
        warn(`it lacks ${count(unfinished.length, 'unfinished call')}; see ${journalPath}`);
    } catch (error) {
      const { code, message } = error as RecorderError;
      if (code !== 'run_alive' && lacksBundle(folder)) warn(`cannot recover ${folder}: ${message}`);
    }
  }
}

/** A journal alone does not say so: recovery keeps one that has unfinished calls. */
function lacksBundle(folder: string): boolean {
  return existsSync(join(folder, JOURNAL_FILE)) && !existsSync(join(folder, MANIFEST_FILE));
}

function holdsRun(folder: string): boolean {
  return [MANIFEST_FILE, JOURNAL_FILE].some((name) => existsSync(join(folder, name)));
}
