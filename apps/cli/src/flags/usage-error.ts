import type { CommanderError } from 'commander';
import { CliError } from '../output/failure.js';

/** `command` is the words that name it, such as "holdfast recorder add". */
export function usageError({ code, message }: CommanderError, command: string): CliError {
  const cause = code === 'commander.help' ? 'no command was given' : message.replace(/^error: |\.$/g, '');
  return new CliError('usage', `${cause.replaceAll('\n', ' ')}; see "${command} --help"`);
}
