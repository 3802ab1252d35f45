import { statSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { datedAfter } from '#anchor';
import { folderFiles } from '#bundle/node';
import {
  auditBundles,
  checkScope,
  formatTime,
  parseTime,
  problemOf,
  type GivenBundle,
  type GivenReceipt,
} from '#verify';
import { CliError } from '../output/failure.js';
import { logFilesAt } from '../flags/log-files.js';
import { requireLogUrl, type LogOptions } from '../flags/log-url.js';
import { timeoutMsOf, type TimeoutOptions } from '../flags/options.js';
import { finish, warn, type OutputOptions } from '../output/print.js';
import { Progress } from '../output/progress.js';
import { readFileIfPresent } from '../files/read-file.js';
import type { ReceiptOptions } from '../flags/receipt-path.js';
import { resolveTargets, targetName, type Target } from '../flags/targets.js';
import { requireTrust, type TrustOptions } from '../flags/trust-file.js';
import { checkReceiptsFolder, EXIT_STATUSES, findReceipt } from '../verify/run.js';
import { CLI_WORDING } from '../verify/wording.js';
import { auditTable } from './table.js';

export interface AuditFlags
  extends OutputOptions, LogOptions, TimeoutOptions, TrustOptions, Pick<ReceiptOptions, 'receipts'> {
  readonly recorder: string;
  readonly runPrefix?: string;
  readonly since?: string;
  readonly until?: string;
  readonly origin?: string;
  readonly recorderKey?: readonly string[];
}

export async function audit(folder: string, flags: AuditFlags): Promise<void> {
  const { recorder, runPrefix, origin, recorderKey } = flags;
  const [since, until] = [flags.since, flags.until].map((time) =>
    time === undefined ? undefined : parseTime(time),
  );
  if (since !== undefined && datedAfter(since, { now: Date.now() }))
    throw new CliError(
      'usage',
      `--since is ${formatTime(since)}, which has yet to come, so no run could be audited`,
    );
  const scope = checkScope({
    trust: requireTrust(flags),
    recorder,
    runPrefix,
    origin,
    recorderKey,
    since,
    until,
    wording: CLI_WORDING,
  });
  const log = logFilesAt(requireLogUrl(flags, scope.trust, scope.origin), undefined, timeoutMsOf(flags));
  // Receipts are read before the checkpoint, so that a run anchored meanwhile does not make it look stale.
  checkReceiptsFolder(flags);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new CliError('no_bundle', `${folder} is not a folder; give the folder that holds the bundles`);
  }
  const { targets, passedOver } = await resolveTargets([folder], { mayBeEmpty: true });
  const bundles = targets.map((target) => givenBundle(target, flags));

  const stages = {
    entries: Progress.following('reading the log'),
    bundles: Progress.following('checking bundles'),
  };
  const report = await auditBundles(bundles, {
    ...scope,
    log,
    onProgress: (stage, done, total) => stages[stage](done, total),
  }).catch((error: unknown) => {
    const { code, message, standing } = problemOf(error, CLI_WORDING);
    throw Object.assign(new Error(message, { cause: error }), { code, exitStatus: EXIT_STATUSES[standing] });
  });
  finish(
    {
      exitStatus: EXIT_STATUSES[report.standing],
      json: { ...report, ...(passedOver.length > 0 && { passedOver }) },
      lines: auditTable(report, scope, passedOver),
    },
    flags,
  );
}

function givenBundle(target: Target, flags: AuditFlags): GivenBundle {
  const path = targetName(target);
  return {
    path,
    segments: resolve(path).split(sep),
    open: () => folderFiles(path),
    receipt: receiptOf(target, flags),
  };
}

/** An audit needs no receipt, so one that cannot be read does not stop it. */
function receiptOf(target: Target, flags: AuditFlags): GivenReceipt | undefined {
  const name = findReceipt(target, flags);
  try {
    const text = readFileIfPresent(name, 'the receipt')?.toString();
    return text === undefined ? undefined : { name, text };
  } catch (error) {
    if (!(error instanceof CliError)) throw error;
    warn(error.message);
    return undefined;
  }
}
