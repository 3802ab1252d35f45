import { existsSync } from 'node:fs';
import { sealConversations, type AgentName } from '#hooks';
import type { ExternalSeal } from '#recorder';
import { CliError, describeFailure, ExitStatus, worstExitStatus } from '../output/failure.js';
import { count, print, warn } from '../output/print.js';
import { logOf, type FolderFlags } from './flags.js';

export async function sealNow(agent: AgentName, flags: FolderFlags): Promise<void> {
  if (!existsSync(flags.out))
    throw new CliError('usage', `${flags.out} does not exist; give the hook's own --out`);
  const statuses: ExitStatus[] = [];
  for await (const finished of sealConversations(flags.out, agent, logOf(flags))) {
    if ('seal' in finished) statuses.push(report(finished.seal));
    else {
      const { message, exitStatus } = describeFailure(finished.error);
      warn(`cannot seal ${finished.folder}: ${message}`);
      statuses.push(exitStatus);
    }
  }
  if (statuses.length === 0) print(`no conversation of ${agent} is open in ${flags.out}`);
  process.exitCode = worstExitStatus(statuses);
}

function report({ folder, root, calls, anchoring }: ExternalSeal): ExitStatus {
  const end =
    anchoring.status === 'anchored' ? `the receipt is ${anchoring.receiptPath}` : 'it is not anchored';
  print(`sealed ${folder}: ${count(calls, 'call')}, root ${root}; ${end}`);
  if (!('message' in anchoring)) return ExitStatus.ok;
  warn(`${folder}: ${anchoring.message}`);
  return anchoring.status === 'pending' ? ExitStatus.couldNotTell : ExitStatus.checkFailed;
}
