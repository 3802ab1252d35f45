import type { Standing } from '#verify';
import { verifyCogitator } from '../commands/verify-cogitator.js';
import { ExitStatus, worstExitStatus } from '../output/failure.js';
import { finish } from '../output/print.js';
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
    await verifyCogitator(flags);
    return;
  }

  const { subjects, options, several, passedOver } = await findSubjects(paths, flags);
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
  finish({ exitStatus, json: { ...json, ...(passedOver.length > 0 && { passedOver }) }, lines }, flags);
}
