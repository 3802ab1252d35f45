import { closeSync, fchmodSync, fchownSync, fsyncSync, openSync, statSync, writeFileSync } from 'node:fs';
import { canonicalJson, formatOpening, type Opening } from '#bundle';
import { removeRemains, renameDurablySync } from '#service/durable-file';

/** From what was parsed and proved, so that no repeated line, or anything else in the old file, comes along. */
export function formatOpenings(openings: Iterable<Opening>): Uint8Array {
  const lines: string[] = [];
  for (const { digest, salt, value } of openings)
    lines.push(`${formatOpening(digest, salt, canonicalJson(value))}\n`);
  return Buffer.from(lines.join(''));
}

/**
 * After a crash the file is the old one or the new one, with the same owner and mode. Blanking lines in place could
 * leave half of one, which would fail the bundle. `temporary` never holds more than what is kept.
 */
export function replaceOpenings(path: string, kept: Iterable<Opening>, temporary: string): void {
  const { uid, gid, mode } = statSync(path);
  const file = openSync(temporary, 'wx', 0o600);
  try {
    try {
      writeFileSync(file, formatOpenings(kept));
      // The group's rights must not pass to another group.
      const hasGroup = tryChown(file, uid, gid) || tryChown(file, -1, gid);
      fchmodSync(file, mode & (hasGroup ? 0o777 : 0o707));
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    renameDurablySync(temporary, path);
  } catch (error) {
    removeRemains(temporary);
    throw error;
  }
}

function tryChown(file: number, uid: number, gid: number): boolean {
  try {
    fchownSync(file, uid, gid);
    return true;
  } catch {
    return false;
  }
}
