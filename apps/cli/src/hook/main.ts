// The program for `holdfast hook`. Unlike the other commands, it reports wrong use in a coding agent's protocol.
import { isatty } from 'node:tty';
import { Command, CommanderError } from 'commander';
import { AGENT_NAMES, workInBackground } from '#hooks';
import { quote } from '#tlog';
import { addHook } from '../commands/hook.js';
import { guardValues } from '../flags/options.js';
import { usageError } from '../flags/usage-error.js';
import { CliError } from '../output/failure.js';
import { finishWithFailure, handleOutputErrors } from '../output/print.js';
import { answerEvent, answerWrongUse, describe } from './answer.js';
import { agentNamed, checkFlags, logOf, type FolderFlags } from './flags.js';

const args = process.argv.slice(3);
const program = new Command('holdfast').exitOverride().configureOutput({ outputError: () => {} });
addHook(program).action(run);
guardValues(program);

program.parseAsync().catch((thrown: unknown) => {
  if (thrown instanceof CommanderError && thrown.exitCode === 0) return;
  const error = thrown instanceof CommanderError ? usageError(thrown, 'holdfast hook') : thrown;
  if (isatty(0) || args.includes('--print-config') || args.includes('--seal'))
    return finishWithFailure(error, {});
  return answerWrongUse(args.map(agentNamed).find(Boolean), args, error);
});

async function run(word: string, given: Record<string, unknown>): Promise<void> {
  const agent = agentNamed(word);
  if (agent === undefined)
    throw new CliError('usage', `${quote(word)} is no agent; name one of ${AGENT_NAMES.join(', ')}`);
  const flags = checkFlags(given);
  const { out, seal, background } = flags as FolderFlags;
  if (background) {
    await workInBackground({ out, log: () => logOf(flags as FolderFlags), describe });
    process.exit();
  }
  if (flags.printConfig || seal) handleOutputErrors();
  if (flags.printConfig) return (await import('./print-config.js')).printConfig(agent, flags);
  if (seal) return (await import('./seal.js')).sealNow(agent, flags as FolderFlags);
  if (isatty(0))
    throw new CliError('usage', 'a coding agent runs this command; add --print-config for its settings');
  return answerEvent(agent, flags);
}
