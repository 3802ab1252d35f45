import { join, relative, resolve } from 'node:path';
import type { ServerFlags } from '#server';
import { shellWord } from '#service/shell-word';
import { packageFolder } from '../files/read-file.js';
import { ExitStatus } from '../output/failure.js';
import { finish, print, warn, type OutputOptions } from '../output/print.js';
import { ServerThread } from './server-thread.js';

export type ServeOptions = ServerFlags & OutputOptions;

/** Ctrl-C under npm arrives twice, from the terminal and from npm; only a later signal means "now". */
const SAME_SIGNAL_MS = 1000;

export async function serve({ json, ...flags }: ServeOptions): Promise<void> {
  // Listening from the outset: a signal during the first start must not leave half a log.
  const stopRequested = nextStopSignal(() => thread.abort());
  const thread = new ServerThread(flags, () => {
    if (!json) print('Holdfast is starting');
  });
  const server = await thread.started;
  const { url, origin, vkey, size, dataFolder, created, embedded, clientEnv, witnesses, differingTrustFile } =
    server;
  const { readOnly, hold, readTokens, unusedReadTokens = [] } = server;
  const lines = [
    `Holdfast is listening on ${url}${readOnly ? ', read-only' : ''}`,
    `  log    ${origin} (${created ? 'new' : `size ${size}`})`,
    `  key    ${vkey}`,
    `  data   ${shortPath(dataFolder)}, ${embedded ? 'with the embedded database' : 'and the Postgres of DATABASE_URL'}`,
    ...(hold === undefined ? [] : [`  held   by a restore: ${hold}`]),
    ...(readTokens ? [`  reads  need a recorder's token, or one from ${readTokens.join(' or ')}`] : []),
    ...(witnesses.length > 0 ? [`  witnesses  ${witnesses.join(', ')}`] : []),
    ...(clientEnv !== undefined && hold === undefined && size === 0 ? firstSteps(clientEnv) : []),
  ];
  const state = { readOnly, hold, private: readTokens !== undefined, readTokens };
  finish(
    {
      json: { url, origin, vkey, size, dataFolder, created, embedded, clientEnv, witnesses, ...state },
      lines,
    },
    { json },
  );
  if (hold !== undefined && !flags.readOnly) {
    const { seeRunbook } = await import('#service');
    warn(
      `the log is read-only, because ${hold}. It signs again once "holdfast restore --all-writers" succeeds and ` +
        `this instance is restarted; ${seeRunbook('backup-and-restore')}`,
    );
  }
  if (unusedReadTokens.length > 0)
    warn(
      `anyone can read this log: only --private makes it ask for a token from ${unusedReadTokens.join(' or ')}`,
    );
  if (differingTrustFile !== undefined) {
    const path = shortPath(differingTrustFile);
    const header = readTokens ? ' -H "Authorization: Bearer $HOLDFAST_READ_TOKEN"' : '';
    const remedy = server.hasRetiredKeys
      ? `keep its "log" lines, which old receipts need, and take the others from ${url}/trust`
      : `curl -o ${shellWord(path)} -f${header} ${url}/trust`;
    warn(
      `${path} does not ask for the witnesses that this log now has (${witnesses.join(', ') || 'none'}), and ` +
        `"anchor" and "verify" go by that file. To make it match: ${remedy}`,
    );
  }
  await thread.runUntil(stopRequested);
}

/** A later signal ends the program, after `beforeExit`. */
export function nextStopSignal(beforeExit?: () => Promise<void>): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((stop) => {
    const onSignal = (): void => {
      firstAt ??= performance.now();
      stop();
      if (performance.now() - firstAt < SAME_SIGNAL_MS) return;
      warn('stopped without waiting for open requests; all that was acknowledged is kept');
      void Promise.resolve(beforeExit?.()).then(() => process.exit(ExitStatus.couldNotTell));
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}

function firstSteps(clientEnv: string): string[] {
  const example = shellWord(shortPath(join(packageFolder(), 'examples', 'refund-run')));
  // An installed package's folder may be read-only, and is no place for a receipt.
  const receipts = packageFolder() === resolve() ? '' : ' --receipts .';
  return [
    '',
    'Next, in another terminal in this folder, anchor the example bundle and verify it:',
    '',
    `  source ${shellWord(shortPath(clientEnv))}`,
    `  npx holdfast anchor ${example} --run refund/1${receipts}`,
    `  npx holdfast verify ${example}${receipts}`,
    '',
  ];
}

/** Relative where the path lies below the current folder. */
export function shortPath(path: string): string {
  const fromHere = relative('.', path);
  return fromHere === '' || fromHere.startsWith('..') ? resolve(path) : fromHere;
}
