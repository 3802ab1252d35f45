import type { Command } from 'commander';
import { shellWord } from '#service/shell-word';
import { dataOption, examples, jsonOption, runtimeRoleOption } from '../flags/options.js';
import { finish, type OutputOptions } from '../output/print.js';
import { Progress } from '../output/progress.js';

interface MoveOptions extends OutputOptions {
  readonly data?: string;
  readonly runtimeRole?: string;
}

export function addMove(program: Command): void {
  program
    .command('move')
    .summary('move a log from the embedded database to Postgres')
    .description(
      "Copies the stopped log in the data folder to the empty Postgres database of DATABASE_URL, and checks the copy against the log's " +
        'head. The embedded database stays, but never signs again. If the move is interrupted, run it again.',
    )
    .addOption(dataOption())
    .addOption(runtimeRoleOption())
    .addOption(jsonOption())
    .addHelpText('after', examples('DATABASE_URL=postgres://owner@db/holdfast holdfast move'))
    .action(move);
}

async function move({ json, ...flags }: MoveOptions): Promise<void> {
  const { moveLog } = await import('#server');
  const moved = await moveLog(flags, {
    copying: Progress.following('copying rows'),
    checking: Progress.following('checking the copy'),
  });
  const { origin, size, dataFolder, rows } = moved;
  const asRole = flags.runtimeRole === undefined ? '' : ` changed to the role ${flags.runtimeRole}`;
  const lines = [
    rows === undefined
      ? `The log ${origin} is in this database already, and the move is finished.`
      : `Moved the log ${origin} to Postgres, and checked the copy against its head, of size ${size}.`,
    `The embedded database stays, but never signs again. From now on, with this DATABASE_URL${asRole}:`,
    `  holdfast serve --data ${shellWord(dataFolder)}`,
  ];
  finish({ json: moved, lines }, { json });
}
