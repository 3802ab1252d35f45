import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { ByteSource, Place } from '../folders/folder.js';
import { MAX_INNER_ZIP_BYTES } from '../zip/limits.js';
import { DiskFolder } from './disk-folder.js';
import { ifPresent } from './file-system.js';
import { readNamedFile } from './named-file.js';
import { unpack } from './zlib.js';

/** Undefined unless the path is a pipe. A zip is read from its end, so all that the pipe gives is held in memory. */
export function pipedZip(path: string): Place | undefined {
  // With `bigint`, for the reason in `readNamedFile`.
  const stats = ifPresent(path, () => statSync(path, { bigint: true }));
  if (!(stats?.isFIFO() || (stats?.isSocket() && path === '/dev/stdin'))) return undefined;
  const bytes = readNamedFile(path, { maxBytes: MAX_INNER_ZIP_BYTES });
  return bytes && { parent: new PipeFolder(path, bytes), name: basename(path) };
}

class PipeFolder extends DiskFolder {
  constructor(
    pipe: string,
    private readonly bytes: Uint8Array,
  ) {
    super(dirname(pipe));
  }

  override async source(): Promise<ByteSource> {
    const { bytes } = this;
    // A copy, as from a file: a stored entry is handed on as it is read.
    return {
      size: bytes.length,
      read: async (offset, length) => new Uint8Array(bytes.subarray(offset, offset + length)),
      unpack,
    };
  }
}
