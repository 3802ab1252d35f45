// Secrets that belong to the user and to no folder of data. Each is a file, made when it is first needed.
import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { createDurablySync } from './durable-file.js';
import { hasCode } from './reason.js';

export function userSecretPath(name: string): string {
  const given = process.env.XDG_STATE_HOME?.trim() ?? '';
  return join(isAbsolute(given) ? given : join(homedir(), '.local/state'), 'holdfast', name);
}

/** 32 bytes in hex, or undefined if the file is not of this format. Throws the system's errors. */
export function readUserSecret(path: string, format: string): string | undefined {
  if (!existsSync(path)) create(path, format);
  const [found, secret = ''] = readFileSync(path, 'utf8').trim().split(/\s+/);
  return found === format && /^[0-9a-f]{64}$/.test(secret) ? secret : undefined;
}

/** A link appears whole and replaces nothing, so processes that start together agree on one secret. */
function create(path: string, format: string): void {
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  createDurablySync(draft, `${format} ${randomBytes(32).toString('hex')}\n`);
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  } finally {
    rmSync(draft);
  }
}
