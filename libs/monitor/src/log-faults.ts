import { LogUnavailableError } from '#anchor';
import {
  BadEntryError,
  BadTileError,
  formatTilePath,
  HASH_SIZE,
  parseTilePath,
  TILE_WIDTH,
  TlogError,
  type LogFiles,
  type SignedCheckpoint,
} from '#tlog';
import type { StateFolder } from './state-folder.js';

export type LogFault = TlogError | LogUnavailableError;

/** Whether the error is about what the log sent or failed to send, and not about this machine. */
export function isLogFault(error: unknown): error is LogFault {
  return error instanceof TlogError || error instanceof LogUnavailableError;
}

/** A tile of the wrong length is what a broken proxy or a half-made copy gives, so it must not pass for a false one. */
export function wholeTilesOf(files: LogFiles): LogFiles {
  return {
    location: files.location,
    async read(path) {
      const bytes = await files.read(path);
      if (bytes === undefined || !/^tile\/\d/.test(path)) return bytes;
      if (bytes.length === parseTilePath(path).width * HASH_SIZE) return bytes;
      throw new TlogError('malformed_tile', `${files.location} gave ${bytes.length} bytes for ${path}`);
    },
  };
}

/** For a `bad_tile`: the log served something other than what it signed in `checkpoint`. */
export function accuseOfFalseTile(folder: StateFolder, checkpoint: SignedCheckpoint, error: LogFault): void {
  const { origin, note, size } = checkpoint;
  if (error instanceof BadEntryError) {
    const { index, leaf, message } = error;
    const evidence = folder.keepEvidence(`bad_entry-${index}`, {
      'signed.checkpoint': note,
      'served.entry': leaf,
    });
    folder.accuse({ code: 'bad_entry', message, index, evidence }, origin);
  } else if (error instanceof BadTileError) {
    const index = error.tile.index * TILE_WIDTH ** (error.tile.level + 1);
    const message = `${error.message}; it covers the entries from ${index}`;
    folder.accuse({ code: 'bad_tile', subject: formatTilePath(error.tile), message, index }, origin);
  } else {
    // The partial tiles are checked together, so no one of them can be named.
    folder.accuse({ code: 'bad_tile', subject: `size-${size}`, message: error.message }, origin);
  }
}
