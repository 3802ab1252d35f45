import { writeFile } from 'node:fs/promises';
import { RECEIPT_EXTENSION } from '#anchor';
import { LogClient } from '#client';
import type { Anchoring } from '../run-types.js';
import type { LogOptions } from './log-options.js';
import type { Marker } from './marker.js';
import { anchorCommand, dropPendingName } from './pending-name.js';

/** Never throws: the bundle is on disk by now, and the caller must hear of it. */
export async function sealInLog(
  log: LogOptions,
  marker: Marker,
  { folder, root, manifest }: { folder: string; root: string; manifest: string },
): Promise<Anchoring> {
  try {
    await marker.finish();
    const anchor = await new LogClient(log).anchor({ run: marker.run, root, manifest });
    const receiptPath = folder + RECEIPT_EXTENSION;
    await writeFile(receiptPath, anchor.receipt, { flag: 'wx', flush: true });
    await dropPendingName(folder);
    return { status: 'anchored', anchor, receiptPath };
  } catch (thrown) {
    const error = thrown as Error & { code?: string };
    const taken = ['name_taken', 'conflict', 'run_sealed'].includes(error.code ?? '');
    if (taken) await dropPendingName(folder);
    const command = anchorCommand(folder, taken ? 'NEW-NAME' : marker.run);
    const message = `the bundle is written, but has no receipt: ${error.message}. To finish: ${command}`;
    return { status: 'failed', error, message };
  }
}
