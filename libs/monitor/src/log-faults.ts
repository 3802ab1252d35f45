import { LogUnavailableError } from '#anchor';
import { BadEntryError, BadTileError, formatTilePath, TlogError, type SignedCheckpoint } from '#tlog';
import type { StateFolder } from './state-folder.js';

export type LogFault = TlogError | LogUnavailableError;

/** Whether the error is about what the log sent or failed to send, and not about this machine. */
export function isLogFault(error: unknown): error is LogFault {
  return error instanceof TlogError || error instanceof LogUnavailableError;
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
    const { index } = error;
    const message = `at index ${index}, ${error.message}`;
    folder.accuse({ code: 'bad_tile', subject: formatTilePath(error.tile), message, index }, origin);
  } else {
    // No one tile explains it.
    folder.accuse({ code: 'bad_tile', subject: `size-${size}`, message: error.message }, origin);
  }
}
