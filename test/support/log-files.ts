import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatTilePath, TILE_WIDTH, tileWidth, utf8 } from '#tlog';

/** The static files of a `MemoryLog` as it is now, by path. */
export function staticFiles(log, checkpointOptions = {}) {
  const { size = log.size } = checkpointOptions;
  const files = new Map([['checkpoint', utf8(log.checkpoint(checkpointOptions))]]);
  for (const level of ['entries', 0, 1, 2]) {
    const height = level === 'entries' ? 0 : level;
    for (let index = 0; index * TILE_WIDTH < Math.floor(size / TILE_WIDTH ** height); index++) {
      const tile = { level, index, width: tileWidth(size, height, index) };
      files.set(formatTilePath(tile), log.tile(tile));
    }
  }
  return files;
}

/** `LogFiles` over a map of files, which lists its `reads`. */
export function logFilesOf(files) {
  const reads = [];
  const read = async (path) => {
    reads.push(path);
    return files.get(path);
  };
  return { location: 'mirror', reads, read };
}

export function writeFiles(folder, files) {
  for (const [path, bytes] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  return folder;
}

/** Seals of another recorder. */
export function pad(log, count) {
  for (let i = 0; i < count; i++) log.append({ recorder: 'other', root: String(log.size).padStart(64, '0') });
  return log;
}
