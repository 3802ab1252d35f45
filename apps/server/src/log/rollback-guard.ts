import { closeSync, fsync, fsyncSync, openSync, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { seeRunbook, StartupError } from '#service';
import { TlogError, verifyCheckpoint, type VerifiedCheckpoint } from '#tlog';
import type { DataFolder } from '../storage/data-folder.js';
import { shuttingDown } from './errors.js';
import type { LogIdentity } from './identity.js';

const FILE = 'released.checkpoint';

/** The newest checkpoint that the instance with this data folder has released. */
export function readReleased(files: DataFolder, identity: LogIdentity): VerifiedCheckpoint | undefined {
  const note = files.read(FILE);
  try {
    return note === undefined ? undefined : verifyCheckpoint(note, identity.ownTrust);
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new StartupError(
      'guard_unreadable',
      `${files.path(FILE)} is not a checkpoint of this log (${error.message}). Replace it with the newest ` +
        'checkpoint that another instance, a witness or a monitor holds',
    );
  }
}

/** The embedded database has one instance, so a folder that has its entries and no guard came from a backup. */
export function requireGuard(files: DataFolder): void {
  if (files.has(FILE)) return;
  throw new StartupError(
    'guard_missing',
    `${files.path(FILE)} is missing, so nothing shows that this database holds all that the log released, and ` +
      `signing on an older copy is a fork. Serve it with --read-only, or ${seeRunbook('backup-and-restore')}`,
  );
}

/** Keeps each checkpoint outside the database before it is released, so that a restored database is noticed. */
export class RollbackGuard {
  private readonly descriptor: number;
  private closed = false;

  constructor(files: DataFolder, checkpoint: string) {
    files.write(FILE, checkpoint);
    this.descriptor = openSync(files.path(FILE), 'r+');
  }

  /** In place: a checkpoint fits one sector and never gets shorter, so the file always holds a whole one. */
  record(checkpoint: string): void {
    // A request can outlive the server, and by then the descriptor may be another file's.
    if (this.closed) throw shuttingDown();
    writeSync(this.descriptor, checkpoint, 0);
  }

  flush(): Promise<void> {
    return promisify(fsync)(this.descriptor);
  }

  close(): void {
    this.closed = true;
    fsyncSync(this.descriptor);
    closeSync(this.descriptor);
  }
}
