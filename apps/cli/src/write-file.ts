import { randomBytes } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CliError, systemCause } from './failure.js';

/** A reader sees the old file or the whole new one, whenever this process is killed. */
export function replaceFile(path: string, content: string | Uint8Array, what: string): void {
  const temporary = join(dirname(path), `.holdfast-${randomBytes(6).toString('hex')}.tmp`);
  try {
    writeFileSync(temporary, content, { flag: 'wx' });
    renameSync(temporary, path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOTDIR') rmSync(temporary, { force: true });
    throw unwritable(path, what, error);
  }
}

/** For its owner's eyes only, on disk before this returns, and never over another file. */
export function createSecretFile(path: string, text: string, what: string): void {
  try {
    writeFileSync(path, text, { flag: 'wx', mode: 0o600, flush: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw unwritable(path, what, error);
    throw new CliError('file_exists', `${path} exists already, and was left as it is; give another --out`);
  }
}

export function unwritable(path: string, what: string, error: unknown): CliError {
  return new CliError('unwritable_file', `cannot write ${what} ${path}: ${systemCause(error)}`);
}
