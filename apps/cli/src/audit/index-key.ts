import { realpathSync, statSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { systemCause } from '#service/reason';
import { readUserSecret, userSecretPath } from '#service/user-secret';
import { CliError } from '../output/failure.js';

const FORMAT = 'holdfast/audit-key/v1';
const ELSEWHERE = 'set XDG_STATE_HOME to another folder, or drop --index';
const ANEW = 'remove it, and each index is made again under a new key';

/**
 * The key of this user's indexes. Whoever knows it can hide a run, so it is refused if others could have read it, or
 * if it could have come in one of the `audited` folders.
 */
export function indexKey(audited: readonly string[]): Buffer {
  const path = userSecretPath('audit-key');
  const refusal = (cause: string, advice: string): CliError =>
    new CliError('malformed_key', `the key for --index, ${path}, ${cause}; ${advice}`);
  let secret: string | undefined;
  try {
    secret = readUserSecret(path, FORMAT);
  } catch (error) {
    throw new CliError('unreadable_file', `cannot use ${path}: ${systemCause(error)}; ${ELSEWHERE}`);
  }
  if (secret === undefined) throw refusal(`is no ${FORMAT}`, ANEW);
  const folder = audited.find((each) => isInside(path, each));
  if (folder !== undefined) throw refusal(`lies inside ${folder}, which is being audited`, ELSEWHERE);
  const { uid, mode } = statSync(path);
  // Windows has neither owners nor modes of this kind.
  if (process.geteuid && (uid !== process.geteuid() || (mode & 0o077) !== 0))
    throw refusal('is open to other users', ANEW);
  return Buffer.from(secret, 'hex');
}

function isInside(path: string, folder: string): boolean {
  const way = relative(realpathSync(folder), realpathSync(path));
  return !isAbsolute(way) && way.split(sep)[0] !== '..';
}
