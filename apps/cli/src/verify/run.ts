import { existsSync, realpathSync, statSync } from 'node:fs';
import { folderFiles } from '#bundle/node';
import {
  bundleVerdict,
  checkOptions,
  rootVerdict,
  toUnchecked,
  type GivenReceipt,
  type Standing,
  type Verdict,
} from '#verify';
import { verifyCogitator } from '../commands/verify-cogitator.js';
import { CliError, ExitStatus, worstExitStatus } from '../output/failure.js';
import { finish } from '../output/print.js';
import { Progress } from '../output/progress.js';
import { readFile, readFileIfPresent } from '../files/read-file.js';
import type { ReceiptOptions } from '../flags/receipt-path.js';
import { receiptPathOf, resolveTargets, targetName, type Target } from '../flags/targets.js';
import { choosesCogitator, verifyOptions, type VerifyFlags } from './flags.js';
import { briefReport, fullReport, type Result } from './report.js';
import { CLI_WORDING } from './wording.js';

export const EXIT_STATUSES: Record<Standing, ExitStatus> = {
  holds: ExitStatus.ok,
  against: ExitStatus.checkFailed,
  wrong_use: ExitStatus.wrongUse,
  could_not_tell: ExitStatus.couldNotTell,
};

export async function verify(paths: readonly string[], flags: VerifyFlags): Promise<void> {
  if (choosesCogitator(paths, flags)) {
    await verifyCogitator(flags);
    return;
  }

  // All wrong use is refused before the first bundle is read.
  const { targets, several, passedOver } = await resolveTargets(paths, flags);
  const hasRoot = targets.some(({ kind }) => kind === 'root');
  const options = checkOptions(verifyOptions(flags), hasRoot ? 'root' : 'bundle', CLI_WORDING);
  const receipts = options.trust === undefined ? [] : readReceipts(targets, flags);

  const progress = new Progress('verifying', targets.length);
  const results: Result[] = [];
  for (const [i, target] of targets.entries()) {
    const own = { ...options, receipt: receipts[i] };
    const verdict = await (target.kind === 'root'
      ? rootVerdict(target.root, own)
      : bundleVerdict(folderFiles(target.path), own));
    results.push({ name: targetName(target), verdict: withUnusedLog(verdict, flags) });
    progress.advance();
  }

  const exitStatus = worstExitStatus(results.map(({ verdict }) => EXIT_STATUSES[verdict.standing]));
  const objects = results.map(({ name, verdict }, i) => ({
    ...(targets[i]!.kind === 'bundle' && { bundle: name }),
    ...verdict,
  }));
  const worst = results.find(({ verdict }) => EXIT_STATUSES[verdict.standing] === exitStatus)!;
  const { code, message } = worst.verdict;
  const json = several
    ? { code, message: message && `${worst.name}: ${message}`, results: objects }
    : objects[0]!;
  const lines = results.length === 1 ? fullReport(worst, options) : briefReport(results, options);
  finish({ exitStatus, json: { ...json, ...(passedOver.length > 0 && { passedOver }) }, lines }, flags);
}

/** Whoever names a log, such as a retired one's mirror, may take a pass to mean that the seal is in it. */
function withUnusedLog(verdict: Verdict, { log }: VerifyFlags): Verdict {
  if (log === undefined || !verdict.ok || verdict.source !== 'receipt' || verdict.marks?.count)
    return verdict;
  return { ...verdict, unchecked: [...verdict.unchecked, toUnchecked({ name: 'log' }, CLI_WORDING)] };
}

function readReceipts(targets: readonly Target[], flags: VerifyFlags): (GivenReceipt | undefined)[] {
  if (flags.receipt !== undefined) {
    return [{ name: flags.receipt, text: readFile(flags.receipt, 'the receipt').toString() }];
  }
  checkReceiptsFolder(flags);
  const owners = new Map<string, string>();
  return targets.map((target) => {
    const name = findReceipt(target, flags);
    const text = readFileIfPresent(name, 'the receipt')?.toString();
    if (text === undefined) return undefined;
    if (owners.has(name)) {
      throw new CliError(
        'usage',
        `${owners.get(name)} and ${targetName(target)} have one name, so ${name} cannot be the receipt of both; verify them apart`,
      );
    }
    owners.set(name, targetName(target));
    return { name, text, found: true };
  });
}

export function checkReceiptsFolder({ receipts }: ReceiptOptions): void {
  if (receipts !== undefined && !statSync(receipts, { throwIfNoEntry: false })?.isDirectory()) {
    throw new CliError('unreadable_file', `--receipts ${receipts} is not a folder; check the path`);
  }
}

/** A link such as "latest" seldom has a receipt of its own, but the folder that it leads to does. */
export function findReceipt(target: Target, flags: ReceiptOptions): string {
  const path = receiptPathOf(target, flags);
  if (target.kind === 'root' || existsSync(path)) return path;
  return receiptPathOf({ ...target, path: realpathSync(target.path) }, flags);
}
