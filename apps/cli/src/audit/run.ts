import { existsSync } from 'node:fs';
import { datedAfter } from '#anchor';
import { auditBundles, BesideFinder, checkScope, formatTime, parseTime, problemOf } from '#verify';
import { CliError } from '../output/failure.js';
import { isUrl, logFilesAt } from '../flags/log-files.js';
import { requireLogUrl, type LogOptions } from '../flags/log-url.js';
import { timeoutMsOf, type TimeoutOptions } from '../flags/options.js';
import { finish, warn, type OutputOptions } from '../output/print.js';
import { Progress } from '../output/progress.js';
import type { ReceiptOptions } from '../flags/receipt-path.js';
import { resolveTargets } from '../flags/targets.js';
import { requireTrust, type TrustOptions } from '../flags/trust-file.js';
import { receiptsFolderOf, straysForZips } from '../verify/evidence.js';
import { EXIT_STATUSES } from '../verify/run.js';
import { CLI_WORDING } from '../verify/wording.js';
import { IndexFolder } from './index-folder.js';
import { indexKey } from './index-key.js';
import { auditTable } from './table.js';

export interface AuditFlags
  extends OutputOptions, LogOptions, TimeoutOptions, TrustOptions, Pick<ReceiptOptions, 'receipts'> {
  readonly recorder: string;
  readonly runPrefix?: string;
  readonly since?: string;
  readonly until?: string;
  readonly origin?: string;
  readonly recorderKey?: readonly string[];
  readonly allowErased?: boolean;
  readonly index?: string;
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
    allowErased: flags.allowErased,
    wording: CLI_WORDING,
  });
  const log = logFilesAt(requireLogUrl(flags, scope.trust, scope.origin), undefined, timeoutMsOf(flags), {
    log: flags.log,
    trust: scope.trust,
  });
  // Receipts are read before the checkpoint, so that a run anchored meanwhile does not make it look stale.
  const receiptsFolder = receiptsFolderOf(flags);
  if (!existsSync(folder)) {
    throw new CliError(
      'no_bundle',
      `${folder} is not a folder; give the folder or the zip that holds the bundles`,
    );
  }
  const { targets, passedOver, receipts } = await resolveTargets([folder], {
    mayBeEmpty: true,
    readsZips: true,
  });
  // An audit needs no receipt, so one that cannot be read does not stop it.
  const onUnreadable = ({ message }: Error): void => warn(`cannot use the receipt: ${message}`);
  const finder = new BesideFinder({ receiptsFolder, onUnreadable });
  const folders = targets.filter((target) => target.kind === 'bundle');
  const { bundles } = await finder.find(folders, straysForZips(folders, receipts));
  // The runs in a zip that cannot be read would all seem to be missing.
  const failure = bundles.find((bundle) => bundle.failure)?.failure;
  if (failure !== undefined) throw failure;

  const audited = isUrl(log.location) ? [folder] : [folder, log.location];
  const index =
    flags.index === undefined ? undefined : new IndexFolder(flags.index, scope.recorder, indexKey(audited));
  const stages = {
    entries: Progress.following('reading the log'),
    bundles: Progress.following('checking bundles'),
  };
  const report = await auditBundles(bundles, {
    ...scope,
    log,
    index,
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
