import { join } from 'node:path';
import { LogUnavailableError } from '#anchor';
import { BundleError } from '#bundle';
import { readRegularFile } from '#bundle/node';
import type { LogFiles } from '#tlog';
import { MAX_REPLY_SIZE } from '../exchange.js';

/** A mirror: a folder with `checkpoint` and `tile/` at its top. Throws `LogUnavailableError` for a file that cannot be read. */
export class FolderLogFiles implements LogFiles {
  constructor(readonly location: string) {}

  async read(path: string): Promise<Uint8Array | undefined> {
    try {
      return readRegularFile(join(this.location, path), { maxBytes: MAX_REPLY_SIZE });
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
      throw new LogUnavailableError('log_unreadable', `cannot read the mirror: ${error.message}`);
    }
  }
}
