import { AnchorError, parseEntry, type Entry } from '#anchor';
import {
  openTree,
  parseNote,
  readCheckpointFile,
  scanEntries,
  TlogError,
  verifyCheckpointSignatures,
  type LogFiles,
  type SignedCheckpoint,
  type TiledTree,
  type Trust,
} from '#tlog';
import { checkEvidence, ProblemError } from '../problems/errors.js';

const TIME_OFFSET = 'holdfast/entry/v1\ntime '.length;

/** A log's files, under a checkpoint that a trusted log signed. Its quorum is for the caller to check. */
export interface OpenLog {
  readonly files: LogFiles;
  readonly checkpoint: SignedCheckpoint;
  readonly tree: TiledTree;
}

export async function openLog(files: LogFiles, trust: Trust): Promise<OpenLog> {
  const note = await readCheckpointFile(files);
  const { location } = files;
  if (note === undefined || !isNote(note)) throw new ProblemError({ kind: 'no_checkpoint', location });
  const checkpoint = checkEvidence({ kind: 'checkpoint', location }, () =>
    verifyCheckpointSignatures(note, trust),
  );
  return { files, checkpoint, tree: await openTree(files, checkpoint) };
}

/** The log's time for its last entry, which tells how fresh a checkpoint is. */
export async function lastEntryTime({ files, tree }: OpenLog): Promise<number | undefined> {
  for await (const { leaves } of scanEntries(files, tree, { start: Math.max(0, tree.size - 1) })) {
    return entryOf(leaves.at(-1)!)?.time;
  }
  return undefined;
}

/** Undefined for a leaf that is no entry. */
export function entryOf(leaf: Uint8Array | string): Entry | undefined {
  try {
    return parseEntry(leaf);
  } catch (error) {
    if (error instanceof AnchorError) return undefined;
    throw error;
  }
}

/** Reads only the digits where an entry has its time: 0.1 µs, where parsing takes 1.5. */
export function statedTime(leaf: Uint8Array): number {
  let time = 0;
  for (let i = TIME_OFFSET; leaf[i]! >= 0x30 && leaf[i]! <= 0x39; i++) time = time * 10 + leaf[i]! - 0x30;
  return time;
}

/** Some web servers answer every path with a page, which is no evidence against a log. */
function isNote(text: string): boolean {
  try {
    parseNote(text);
    return true;
  } catch (error) {
    if (error instanceof TlogError) return false;
    throw error;
  }
}
