import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemCause } from '#service/reason';
import { CliError, ExitStatus } from '../output/failure.js';
import { finish, finishWithFailure, print, type OutputOptions } from '../output/print.js';
import { runSteps } from './steps.js';

export async function demo(options: OutputOptions): Promise<void> {
  const say = options.json ? () => {} : print;
  const folder = folderUntilExit(options);
  say('Starting a temporary log. Its database takes a few seconds…');
  const { startServer } = await import('#server');
  // With an empty environment, so that DATABASE_URL cannot lead it to a real log.
  const server = await startServer({ data: join(folder, 'log'), port: '0', logLevel: 'error' }, {});
  let result: object;
  try {
    say(`It listens on ${server.url}.`);
    const trust = readFileSync(join(server.dataFolder, 'trust.txt'), 'utf8');
    const token = /HOLDFAST_TOKEN=(\S+)/.exec(readFileSync(server.clientEnv!, 'utf8'))![1]!;
    result = await runSteps({ folder, log: { url: server.url, trust, token }, say });
  } finally {
    await server.close();
  }
  finish({ json: result, lines: ['', 'To run a log of your own: npx holdfast serve'] }, options);
}

/** A temporary folder that goes when the process ends, by a signal too. */
function folderUntilExit(options: OutputOptions): string {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      finishWithFailure(
        new CliError('interrupted', 'the demo was stopped', ExitStatus.couldNotTell),
        options,
      );
      process.exit();
    });
  }
  try {
    const folder = mkdtempSync(join(tmpdir(), 'holdfast-demo-'));
    process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
    return folder;
  } catch (error) {
    const cause = `cannot make a folder in ${tmpdir()}: ${systemCause(error)}; set TMPDIR to another`;
    throw new CliError('unwritable_file', cause);
  }
}
