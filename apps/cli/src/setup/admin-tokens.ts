import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newToken } from '#anchor';
import { CliError } from '../failure.js';
import { fromEnvironment } from '../options.js';
import { count, finish, type OutputOptions } from '../output.js';
import { readFile } from '../read-file.js';
import { readTokens } from '../secrets.js';
import { unwritable } from '../write-file.js';
import { dataFolderOf } from './admin-access.js';

export interface AdminTokenOptions extends OutputOptions {
  readonly file?: string;
  readonly data?: string;
}

export function add(options: AdminTokenOptions): void {
  const file = tokenFile(options);
  // Only --file makes a new one: a wrong data folder must not look like a rotation.
  const isNew = options.file !== undefined && !existsSync(file);
  const earlier = isNew ? 0 : readTokens(file).length;
  const endsLine = isNew || /(^|\n)$/.test(readFile(file, 'the token file').toString());
  write(file, `${endsLine ? '' : '\n'}${newToken()}\n`, 'a');
  const lines = [
    `Added a token as the last line of ${file}`,
    ...(earlier === 0
      ? []
      : ['Once every instance has this file, and every user the new token: holdfast admin-token retire']),
  ];
  finish({ json: { file, tokens: earlier + 1 }, lines }, options);
}

export function retire(options: AdminTokenOptions): void {
  const file = tokenFile(options);
  const tokens = readTokens(file);
  if (tokens.length < 2) {
    throw new CliError(
      'usage',
      `${file} holds ${count(tokens.length, 'token')}, so none was retired; first run "holdfast admin-token add"`,
    );
  }
  write(file, `${tokens.at(-1)}\n`, 'w');
  const retired = tokens.length - 1;
  finish({ json: { file, retired }, lines: [`Retired ${count(retired, 'token')} from ${file}`] }, options);
}

/** The one that `serve` would read. */
function tokenFile(options: AdminTokenOptions): string {
  return (
    options.file ?? fromEnvironment('HOLDFAST_ADMIN_TOKEN_FILE') ?? join(dataFolderOf(options), 'admin.token')
  );
}

/** In place, so that the file keeps its owner and mode, and a container that mounts it sees the change. */
function write(file: string, text: string, flag: 'a' | 'w'): void {
  try {
    writeFileSync(file, text, { flag, mode: 0o600, flush: true });
  } catch (error) {
    throw unwritable(file, 'the token file', error);
  }
}
