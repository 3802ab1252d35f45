// A run's name lies in its bundle, outside the manifest, for as long as the run has no receipt.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { holdsToken, RUN_NAME } from '#anchor';
import { folderFiles } from '#bundle/node';
import { writeDurably } from '#service/durable-file';
import { shellWord } from '#service/shell-word';

export const PENDING_NAME_FILE = 'run-name.txt';

export function keepPendingName(folder: string, run: string): Promise<void> {
  return writeDurably(join(folder, PENDING_NAME_FILE), `${run}\n`, 0o666);
}

/** Only the bundle's word. To anchor under it unasked would let whoever wrote the bundle choose a name. */
export async function readPendingName(folder: string): Promise<string | undefined> {
  const files = folderFiles(folder);
  if ((await files.resolve(PENDING_NAME_FILE)) !== PENDING_NAME_FILE) return undefined;
  const name = new TextDecoder().decode(await files.read(PENDING_NAME_FILE)).trim();
  return RUN_NAME.test(name) && !holdsToken(name) ? name : undefined;
}

/** Never throws: a bundle may be read-only by now, and the file does no harm. */
export async function dropPendingName(folder: string): Promise<void> {
  await rm(join(folder, PENDING_NAME_FILE), { force: true }).catch(() => {});
}

export function anchorCommand(folder: string, run: string): string {
  return `holdfast anchor ${shellWord(folder)} --run ${shellWord(run)}`;
}
