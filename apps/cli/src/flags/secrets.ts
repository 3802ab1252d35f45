import { existsSync } from 'node:fs';
import { tokenLines } from '#anchor';
import { CliError } from '../output/failure.js';
import { fromEnvironment } from './options.js';
import { readFile } from '../files/read-file.js';

/** The token in the variable `name`, or else the first in the file that `<name>_FILE` names. */
export function tokenFromEnvironment(name: string): string | undefined {
  const token = fromEnvironment(name);
  const path = fromEnvironment(`${name}_FILE`);
  if (path === undefined) return token;
  if (token !== undefined) throw new CliError('usage', `${name} and ${name}_FILE are both set; unset one`);
  // The path is not shown: by a slip it may be the token itself.
  if (!existsSync(path)) throw new CliError('unreadable_file', `the file in ${name}_FILE does not exist`);
  return firstToken(path);
}

export function firstToken(path: string): string {
  const [token] = readTokens(path);
  if (token === undefined) throw new CliError('no_credential', `${path} holds no token`);
  return token;
}

export function readTokens(path: string): string[] {
  const text = readFile(path, 'the token file').toString();
  if (text.includes('\0'))
    throw new CliError('unreadable_file', `${path} looks like UTF-16; save it as UTF-8`);
  return tokenLines(text);
}
