// What `holdfast hook` does besides answering an agent, which is in answer.ts.
import { workInBackground } from '#hooks';
import { CliError } from '../output/failure.js';
import { describe } from './answer.js';
import { checkFlags, logOf, requireAgent } from './flags.js';
import { printConfig } from './print-config.js';
import { sealNow } from './seal.js';

export async function manageHook(word: string, given: Record<string, unknown>): Promise<void> {
  const agent = requireAgent(word);
  const flags = checkFlags(given);
  if (flags.printConfig) return printConfig(agent, flags);
  if (flags.collector !== undefined || !(flags.seal || flags.background))
    throw new CliError('usage', '"hook" must be the first word after "holdfast"');
  if (flags.seal) return sealNow(agent, flags);
  await workInBackground({ agent, out: flags.out, log: () => logOf(flags), describe });
  process.exit();
}
