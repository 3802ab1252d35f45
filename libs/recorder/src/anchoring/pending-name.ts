// A run's name lies in its bundle, outside the manifest, for as long as the run has no receipt.
import { createHmac } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { holdsToken, PENDING_NAME_FILE, RUN_NAME } from '#anchor';
import { folderFiles } from '#bundle/node';
import { writeDurably } from '#service/durable-file';
import { shellWord } from '#service/shell-word';

const MAC_FORMAT = 'holdfast/run-name/v1';

export interface PendingSeal {
  readonly run: string;
  readonly root: string;
  readonly manifest?: string;
}

export interface PendingName {
  readonly run: string;
  /** Whoever wrote it had the credential, and so could have made this very seal. If not, anyone may have written it. */
  readonly vouched: boolean;
}

export function keepPendingName(folder: string, seal: PendingSeal, credential?: string): Promise<void> {
  const lines = [seal.run, ...(credential === undefined ? [] : [macLine(seal, credential)])];
  return writeDurably(join(folder, PENDING_NAME_FILE), `${lines.join('\n')}\n`, 0o666);
}

export async function readPendingName(
  folder: string,
  bundle: Omit<PendingSeal, 'run'>,
  credential: string,
): Promise<PendingName | undefined> {
  const files = folderFiles(folder);
  if ((await files.resolve(PENDING_NAME_FILE)) !== PENDING_NAME_FILE) return undefined;
  const text = new TextDecoder().decode(await files.read(PENDING_NAME_FILE));
  const [run = '', claim] = text.split('\n', 2).map((line) => line.trim());
  if (!RUN_NAME.test(run) || holdsToken(run)) return undefined;
  return { run, vouched: claim === macLine({ ...bundle, run }, credential) };
}

function macLine({ run, root, manifest }: PendingSeal, credential: string): string {
  const mac = createHmac('sha256', credential).update([MAC_FORMAT, run, root, manifest].join('\n'));
  return `${MAC_FORMAT} ${mac.digest('hex')}`;
}

/** Never throws: a bundle may be read-only by now, and the file does no harm. */
export async function dropPendingName(folder: string): Promise<void> {
  await rm(join(folder, PENDING_NAME_FILE), { force: true }).catch(() => {});
}

export function anchorCommand(folder: string, run: string): string {
  return `holdfast anchor ${shellWord(folder)} --run ${shellWord(run)}`;
}

/** The name that `--run-prefix` gives the run in the folder `folderName`. */
export function prefixedRunName(prefix: string, folderName: string): string {
  return `${prefix.trim().replace(/\/+$/, '')}/${folderName}`;
}
