import type { Command } from 'commander';

/**
 * In the order of `--help`. These files load at every start, so each declares only its flags,
 * and imports the code that does its work when it runs.
 */
export const commands: readonly ((program: Command) => void)[] = [];
