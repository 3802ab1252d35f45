// A disclosure as a folder, with its receipt and the rest beside it.
import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { MANIFEST_FILE, OPENINGS_FILE } from '#bundle';
import { writeFolder } from '#recorder';
import { createDurablySync } from '#service/durable-file';
import { unwritable } from '../files/write-file.js';
import { CliError } from '../output/failure.js';

/** A file or a folder, by what its name adds to that of the disclosure. */
export type Part = readonly [ending: string, content: Uint8Array | ReadonlyMap<string, Uint8Array>];

/** Inside a bundle it would be a copy of values that no erase there reaches. */
export function checkOut(out: string): void {
  refuseExisting(resolve(out));
  let folder = dirname(resolve(out));
  while (!existsSync(folder)) folder = dirname(folder);
  for (folder = realpathSync(folder); ; folder = dirname(folder)) {
    if (existsSync(join(folder, MANIFEST_FILE)))
      throw new CliError('usage', `--out ${out} lies inside the bundle ${folder}; give a path outside it`);
    if (folder === dirname(folder)) return;
  }
}

/** All of the parts or none. The bundle should be the last, so that it is never there without the others. */
export function writeParts(out: string, parts: readonly Part[]): void {
  const base = resolve(out);
  for (const [ending] of parts) refuseExisting(base + ending);
  const written: string[] = [];
  try {
    mkdirSync(dirname(base), { recursive: true });
    const staging = join(dirname(base), `.holdfast-${randomBytes(6).toString('hex')}.tmp`);
    for (const [ending, content] of parts) {
      if (content instanceof Uint8Array) createDurablySync(base + ending, content, 0o666);
      else writeFolder(base + ending, content, staging, (name) => (name === OPENINGS_FILE ? 0o600 : 0o666));
      written.push(base + ending);
    }
  } catch (error) {
    for (const path of written) rmSync(path, { recursive: true, force: true });
    throw unwritable(out, 'the disclosure', error);
  }
}

function refuseExisting(path: string): void {
  try {
    if (!lstatSync(path, { throwIfNoEntry: false })) return;
  } catch (error) {
    throw unwritable(path, 'the disclosure', error);
  }
  throw new CliError('file_exists', `${path} exists already, and was left as it is; give another --out`);
}
