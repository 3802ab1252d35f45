import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';

export const ARCHIVE = 'stored.tar.br';

/** Needs GNU tar. Refuses files that hold any of the `privateTexts`. */
export function pack(folder, path, privateTexts) {
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--mtime=@0', '--sort=name'];
  // A lock is a socket, which no archive can hold.
  const args = ['--create', ...anonymous, '--exclude=lock-*', '.'];
  const tar = execFileSync('tar', args, { cwd: folder, maxBuffer: 2 ** 30 });
  for (const text of privateTexts) if (tar.includes(text)) throw new Error(`A stored file holds "${text}".`);
  // The widest window, since the write-ahead log repeats the tables.
  writeFileSync(path, brotliCompressSync(tar, { params: { [constants.BROTLI_PARAM_LGWIN]: 24 } }));
}

export function unpack(path, folder) {
  const input = brotliDecompressSync(readFileSync(path));
  execFileSync('tar', ['-x', '--no-same-owner', '-m', '-f', '-'], { cwd: folder, input });
}
