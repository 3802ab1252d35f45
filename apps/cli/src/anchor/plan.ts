import { resolve } from 'node:path';
import { checkRunName } from '#client';
import { prefixedRunName } from '#recorder';
import { CliError } from '../output/failure.js';
import { bundleName, type ReceiptOptions } from '../flags/receipt-path.js';
import { receiptPathOf, targetName, type Target } from '../flags/targets.js';

export interface PlanOptions extends ReceiptOptions {
  readonly run?: string;
  readonly runPrefix?: string;
}

/** One thing to anchor, under which name, and where its receipt goes. */
export interface Job {
  readonly target: Target;
  readonly run?: string;
  readonly receiptPath: string;
}

/** An entry is permanent, so a bad or clashing name stops everything before anything is sent. */
export function planJobs(targets: readonly Target[], options: PlanOptions): Job[] {
  const jobs = targets.map((target) => ({
    target,
    run: runName(target, options),
    receiptPath: receiptPathOf(target, options),
  }));
  refuseClashes(jobs, ({ run }) => run, 'be the run', '--run-prefix');
  refuseClashes(jobs, ({ receiptPath }) => resolve(receiptPath), 'have the receipt', '--receipts');
  return jobs;
}

function runName(target: Target, { run, runPrefix }: PlanOptions): string | undefined {
  let name = run?.trim();
  if (runPrefix !== undefined) {
    if (target.kind === 'root') {
      throw new CliError(
        'usage',
        '--run-prefix names a run after its folder, and a bare root has none; use --run',
      );
    }
    name = prefixedRunName(runPrefix, bundleName(target.path));
  }
  if (name !== undefined) checkRunName(name);
  return name;
}

function refuseClashes(
  jobs: readonly Job[],
  keyOf: (job: Job) => string | undefined,
  share: string,
  flag: string,
): void {
  const seen = new Map<string, Job>();
  for (const job of jobs) {
    const key = keyOf(job);
    if (key === undefined) continue;
    const earlier = seen.get(key);
    if (earlier !== undefined) {
      throw new CliError(
        'name_clash',
        `${targetName(earlier.target)} and ${targetName(job.target)} would both ${share} ${key}; ` +
          `anchor them apart, each with its own ${flag} (nothing was sent)`,
      );
    }
    seen.set(key, job);
  }
}
