import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export const PROJECT = join(import.meta.dirname, '../..');
const CACHE = join(PROJECT, 'node_modules/.cache/holdfast');

/** The path of a folder that `make(path)` fills. It is made again only when one of the files `inputs` changes. */
export async function cachedFolder(name, inputs, make) {
  const hash = createHash('sha256').update(process.version);
  for (const path of inputs) hash.update(path).update(readFileSync(path));
  const folder = join(CACHE, `${name}-${hash.digest('hex').slice(0, 16)}`);
  if (existsSync(folder)) return folder;

  mkdirSync(CACHE, { recursive: true });
  const outdated = readdirSync(CACHE).filter((entry) => entry.startsWith(`${name}-`));
  const scratch = mkdtempSync(join(CACHE, 'scratch-'));
  try {
    await make(join(scratch, name));
    // Another test run may have got there first.
    if (!existsSync(folder)) renameSync(join(scratch, name), folder);
  } finally {
    rmSync(scratch, { recursive: true });
  }
  for (const entry of outdated) rmSync(join(CACHE, entry), { recursive: true, force: true });
  return folder;
}
