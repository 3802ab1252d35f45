import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { newToken } from '#anchor';
import { rewriteSecretFile } from '../files/write-file.js';
import { readTokens } from '../flags/credentials.js';
import { fromEnvironment } from '../flags/options.js';
import { CliError } from '../output/failure.js';
import { count, finish, type OutputOptions } from '../output/print.js';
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
  const append = (old: Buffer): Buffer =>
    Buffer.concat([old, Buffer.from(`${/(^|\n)$/.test(old.toString()) ? '' : '\n'}${newToken()}\n`)]);
  rewriteSecretFile(file, append, 'the token file');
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
  rewriteSecretFile(file, () => Buffer.from(`${tokens.at(-1)}\n`), 'the token file');
  const retired = tokens.length - 1;
  finish({ json: { file, retired }, lines: [`Retired ${count(retired, 'token')} from ${file}`] }, options);
}

/** The one that `serve` would read. */
function tokenFile(options: AdminTokenOptions): string {
  return (
    options.file ?? fromEnvironment('HOLDFAST_ADMIN_TOKEN_FILE') ?? join(dataFolderOf(options), 'admin.token')
  );
}
