import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isZipName, OPENINGS_FILE } from '#bundle';
import { shellWord } from '#service/shell-word';
import type { Standing } from '#verify';
import { verifyCogitator } from '../commands/verify-cogitator.js';
import { CliError, ExitStatus, worstExitStatus } from '../output/failure.js';
import { count, finish, warn } from '../output/print.js';
import { Progress } from '../output/progress.js';
import { findSubjects } from './evidence.js';
import { choosesCogitator, type VerifyFlags } from './flags.js';
import { briefReport, fullReport, type Result } from './report.js';

export const EXIT_STATUSES: Record<Standing, ExitStatus> = {
  holds: ExitStatus.ok,
  against: ExitStatus.checkFailed,
  wrong_use: ExitStatus.wrongUse,
  could_not_tell: ExitStatus.couldNotTell,
};

export async function verify(paths: readonly string[], flags: VerifyFlags): Promise<void> {
  if (choosesCogitator(paths, flags)) {
    if (flags.witness !== undefined && isZipName(flags.witness) && isFile(flags.witness)) {
      const cause = `${flags.witness} is a zip, and --witness needs a folder; unpack it, or drop --witness`;
      // Under Cogitator's flags, every failure has that status.
      throw new CliError('usage', cause, ExitStatus.checkFailed);
    }
    if (flags.witness !== undefined && existsSync(join(flags.witness, OPENINGS_FILE)))
      warn(`--witness checks no hidden value; for that, run: holdfast verify ${shellWord(flags.witness)}`);
    await verifyCogitator(flags);
    return;
  }

  const { subjects, options, several, passedOver, unreadZips } = await findSubjects(paths, flags, {
    verdictsOnly: true,
  });
  const progress = new Progress('verifying', subjects.length);
  const results: Result[] = [];
  for (const { name, verdict } of subjects) {
    results.push({ name, verdict: await verdict() });
    progress.advance();
  }

  const exitStatus = worstExitStatus(results.map(({ verdict }) => EXIT_STATUSES[verdict.standing]));
  const objects = results.map(({ name, verdict }, i) => ({
    ...(subjects[i]!.bundle && { bundle: name }),
    ...verdict,
  }));
  const worst = results.find(({ verdict }) => EXIT_STATUSES[verdict.standing] === exitStatus)!;
  const { code, message } = worst.verdict;
  const json = several
    ? { code, message: message && `${worst.name}: ${message}`, results: objects }
    : objects[0]!;
  const lines = results.length === 1 ? fullReport(worst, options) : briefReport(results, options);
  if (exitStatus === ExitStatus.ok && unreadZips > 0)
    lines[0] += `; ${count(unreadZips, 'zip')} nearby had to be passed over`;
  finish({ exitStatus, json: { ...json, ...(passedOver.length > 0 && { passedOver }) }, lines }, flags);
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
