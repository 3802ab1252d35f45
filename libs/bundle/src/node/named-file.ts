import { closeSync, constants, existsSync, openSync, readSync, statSync } from 'node:fs';
import { delimiter } from 'node:path';
import { BundleError } from '../errors.js';
import { showName } from '../text.js';
import { ifPresent, readRegularFile } from './file-system.js';

const STDIN = ['/dev/stdin', '/dev/fd/0'];
const CHUNK_SIZE = 2 ** 16;
const RETRY_MS = 2;
/** How long a named pipe may be without a writer. Once it has one, that may take any time. */
const WRITER_WAIT_MS = 3000;

/**
 * Reads a file that the user named, which may be a pipe or standard input; undefined if there is none.
 * A file that was merely found takes `readRegularFile`, since a pipe's writer can keep its reader waiting for ever.
 */
export function readNamedFile(
  path: string,
  { name = path, maxBytes }: { readonly name?: string; readonly maxBytes: number },
): Buffer | undefined {
  return ifPresent(name, () => {
    // Standard input may be a socket, which cannot be opened again by its path.
    if (STDIN.includes(path)) return readToEnd(0, name, maxBytes, 0);
    // After a stat of a pipe without `bigint`, Node stops following links when it loads modules.
    if (!statSync(path, { bigint: true }).isFIFO()) return readRegularFile(path, { name, maxBytes });
    // Without O_NONBLOCK, opening waits for a writer for ever.
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      return readToEnd(fd, name, maxBytes, WRITER_WAIT_MS);
    } finally {
      closeSync(fd);
    }
  });
}

/** Paths that are joined as in PATH. A value that is itself a file's path stays whole, whatever is in its name. */
export function splitPaths(value: string): string[] {
  const paths = value.split(delimiter).flatMap((path) => path.trim() || []);
  return paths.length === 0 || existsSync(value) ? [value] : paths;
}

function readToEnd(fd: number, name: string, maxBytes: number, writerWaitMs: number): Buffer {
  const deadline = performance.now() + writerWaitMs;
  const chunk = Buffer.allocUnsafe(CHUNK_SIZE);
  const parts: Buffer[] = [];
  let size = 0;
  for (;;) {
    const count = readIfReady(fd, chunk);
    if (count === 0 && size > 0) return Buffer.concat(parts);
    if (count === 0 && performance.now() >= deadline) {
      throw new BundleError(
        'unreadable',
        `${showName(name)} gave nothing: no command feeds it, the command failed, or it has been read already`,
      );
    }
    if (count) parts.push(Buffer.from(chunk.subarray(0, count)));
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    size += count ?? 0;
    if (size > maxBytes) {
      throw new BundleError(
        'too_large',
        `${showName(name)} is too large: the limit for one file is ${maxBytes / 2 ** 20} MiB`,
      );
    }
  }
}

/** Undefined while a writer has yet to write; 0 if there is no writer. */
function readIfReady(fd: number, chunk: Buffer): number | undefined {
  try {
    return readSync(fd, chunk);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw error;
  }
}
