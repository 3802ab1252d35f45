import { StartupError } from '#service';
import type { DataFolder } from '../data-folder/data-folder.js';
import { procedure } from '../procedure.js';

/** From just before the copy is committed, two databases may hold the log. Only one of them may ever sign. */
export function refuseUnfinishedMove(files: DataFolder): void {
  if (!files.has('moving')) return;
  throw new StartupError(
    'move_unfinished',
    `the move of ${files.folder} to Postgres was interrupted. Run "holdfast move" again; ${procedure('moving-to-postgres')}`,
  );
}

/** For whoever is about to write to the embedded database. */
export function refuseMovedStore(files: DataFolder): void {
  refuseUnfinishedMove(files);
  if (!files.has('moved')) return;
  throw new StartupError(
    'log_moved',
    `the log of ${files.folder} was moved to Postgres, and its embedded database signs no more. ` +
      `Set DATABASE_URL; ${procedure('moving-to-postgres')}`,
  );
}
