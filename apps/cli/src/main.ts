import Module from 'node:module';
import { Command, CommanderError } from 'commander';
import { commands } from './commands/index.js';
import { guardValues } from './flags/options.js';
import { CliError, ExitStatus } from './output/failure.js';
import { finishWithFailure, handleOutputErrors } from './output/print.js';

const { version } = Module.createRequire(import.meta.url)('holdfast/package.json') as { version: string };

const program = new Command('holdfast')
  .description('A transparency log for AI-agent runs: anchor a bundle, get a receipt that verifies offline.')
  .version(version)
  // Or else a stray -V after "verify" would print the version and exit 0, as if the bundle had verified.
  .enablePositionalOptions()
  .addHelpText(
    'after',
    `
Exit status:
  0  success           2  wrong use or configuration
  1  a check failed    3  could not tell

"holdfast <command> --help" lists a command's options, with examples.`,
  )
  // Subcommands inherit both settings, so that usage errors are reported like any other failure.
  .exitOverride()
  .configureOutput({ outputError: () => {} });

for (const addCommand of commands) addCommand(program);
guardValues(program);

// A usage error leaves no parsed options to ask. What follows "--" belongs to another program.
const args = process.argv.slice(2);
const json = args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json');

handleOutputErrors();
process.on('uncaughtException', (error) => {
  finishWithFailure(error, { json });
  process.exit();
});

program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof CommanderError)) finishWithFailure(error, { json });
  else if (error.exitCode !== 0) finishWithFailure(usageError(error), { json });
});

function usageError({ code, message }: CommanderError): CliError {
  const help = `${commandPath(program, args)} --help`;
  const cause = code === 'commander.help' ? 'no command was given' : message.replace(/^error: |\.$/g, '');
  return new CliError('usage', `${cause.replaceAll('\n', ' ')}; see "${help}"`, ExitStatus.wrongUse);
}

/** The words that name a command, such as "holdfast recorder add". */
function commandPath(command: Command, [word, ...rest]: readonly string[]): string {
  const subcommand = command.commands.find((candidate) => candidate.name() === word);
  return subcommand === undefined ? command.name() : `${command.name()} ${commandPath(subcommand, rest)}`;
}
