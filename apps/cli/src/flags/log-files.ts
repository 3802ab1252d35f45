import { statSync } from 'node:fs';
import { ClientError, HttpLogFiles } from '#client';
import { FolderLogFiles } from '#client/node';
import type { LogFiles } from '#tlog';

export function isUrl(location: string): boolean {
  return location.includes('://');
}

/** The static files at a `--log`: a URL, or a mirror's folder. */
export function logFilesAt(location: string, signal?: AbortSignal, timeoutMs?: number): LogFiles {
  if (isUrl(location)) return new HttpLogFiles(location, { signal, timeoutMs });
  if (statSync(location, { throwIfNoEntry: false })?.isDirectory()) return new FolderLogFiles(location);
  // It is not quoted: a mistyped URL may hold a password.
  throw new ClientError(
    'invalid_url',
    "the log must be a URL like https://log.example or a mirror's folder, and there is no such folder; check --log",
  );
}
