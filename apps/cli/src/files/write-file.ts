import { randomBytes } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { createDurablySync, removeRemains } from '#service/durable-file';
import { systemCause } from '#service/reason';
import { CliError } from '../output/failure.js';

/** A reader sees the old file or the whole new one, whenever this process is killed or the disk fills. */
export function replaceFile(path: string, content: string | Uint8Array, what: string): void {
  const temporary = join(dirname(path), `.holdfast-${randomBytes(6).toString('hex')}.tmp`);
  try {
    createDurablySync(temporary, content, 0o666);
    renameSync(temporary, path);
  } catch (error) {
    removeRemains(temporary);
    throw unwritable(path, what, error);
  }
}

/** For its owner's eyes only, on disk before this returns, and never over another file. */
export function createSecretFile(path: string, text: string, what: string): void {
  try {
    createDurablySync(path, text);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw unwritable(path, what, error);
    throw new CliError('file_exists', `${path} exists already, and was left as it is; give another --out`);
  }
}

/**
 * In place, so that the file keeps its owner and mode, and a container that mounts it sees the change. It is cut to
 * length only once the new text is on disk, so a full disk leaves the old one.
 */
export function rewriteSecretFile(path: string, change: (old: Buffer) => Buffer, what: string): void {
  try {
    if (!existsSync(path)) return createDurablySync(path, change(Buffer.alloc(0)));
    const old = readFileSync(path);
    const file = openSync(path, 'r+');
    try {
      const content = change(old);
      writeFileSync(file, content);
      fsyncSync(file);
      ftruncateSync(file, content.length);
      fsyncSync(file);
    } catch (error) {
      ftruncateSync(file, old.length);
      writeSync(file, old, 0, old.length, 0);
      throw error;
    } finally {
      closeSync(file);
    }
  } catch (error) {
    throw unwritable(path, what, error);
  }
}

export function unwritable(path: string, what: string, error: unknown): CliError {
  return new CliError('unwritable_file', `cannot write ${what} ${path}: ${systemCause(error)}`);
}
