import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { BundleError } from '#bundle';
import { readRegularFile } from '#bundle/node';
import { createDurablySync } from '#service/durable-file';
import { hasCode, systemCause } from '#service/reason';
import type { IndexFault, IndexStore } from '#verify';
import { warn } from '../output/print.js';

const HEADER = 'holdfast/audit-index/v1\n';
const BODY_OFFSET = HEADER.length + 32;
/** It is read whole. */
const MAX_BYTES = 2 ** 30;

const FAULTS: Record<IndexFault | 'foreign', string> = {
  foreign: 'is damaged, or was not made with your key for this log and recorder',
  damaged: "does not match the log's tree",
  ahead: 'is of a larger tree, and is left as it is',
  forked: 'is of another history of this log, and is left as it is',
  misdated: 'covers an entry that is dated too late',
};

/**
 * The folder of `--index`, with a file for each log and recorder. Anyone may write there: a file counts only with an
 * HMAC under the user's key. A file that cannot be read or saved fails no audit, which needs no index.
 */
export class IndexFolder implements IndexStore {
  constructor(
    private readonly folder: string,
    private readonly recorder: string,
    private readonly key: Buffer,
  ) {}

  load(origin: string): Uint8Array | undefined {
    let file: Buffer | undefined;
    try {
      file = readRegularFile(this.pathOf(origin), { maxBytes: MAX_BYTES });
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
      warn(`cannot use the index: ${error.message}; reading the whole log`);
    }
    if (file === undefined) return undefined;
    const body = file.subarray(BODY_OFFSET);
    if (body.length > 0 && timingSafeEqual(file.subarray(0, BODY_OFFSET), this.preamble(origin, [body])))
      return body;
    this.onSetAside(origin, 'foreign');
    return undefined;
  }

  save(origin: string, parts: readonly Uint8Array[]): void {
    const path = this.pathOf(origin);
    const giveUp = (cause: string): void =>
      warn(`cannot save the index ${path}: ${cause}; the next audit will read these entries again`);
    if (parts.reduce((sum, part) => sum + part.length, BODY_OFFSET) > MAX_BYTES)
      return giveUp('it would be over 1 GiB');
    // One name, so that killed audits leave no more than one draft. A mix-up between two fails the HMAC.
    const draft = `${path}.tmp`;
    try {
      mkdirSync(this.folder, { recursive: true });
      // Never opened if it exists: it may be someone's link to a file of the user's.
      rmSync(draft, { force: true });
      createDurablySync(draft, Buffer.concat([this.preamble(origin, parts), ...parts]));
      renameSync(draft, path);
    } catch (error) {
      const { syscall } = error as NodeJS.ErrnoException;
      const anotherIsSaving =
        hasCode(error, syscall === 'rename' ? 'ENOENT' : 'EEXIST') && syscall !== 'mkdir';
      if (!anotherIsSaving)
        giveUp(
          syscall === 'mkdir' && hasCode(error, 'EEXIST')
            ? `${this.folder} is not a folder`
            : systemCause(error),
        );
    }
  }

  onSetAside(origin: string, fault: keyof typeof FAULTS): void {
    warn(`the index ${this.pathOf(origin)} ${FAULTS[fault]}; reading the whole log`);
  }

  private preamble(origin: string, parts: readonly Uint8Array[]): Buffer {
    const hmac = createHmac('sha256', this.key).update(HEADER + this.subject(origin));
    for (const part of parts) hmac.update(part);
    return Buffer.concat([Buffer.from(HEADER), hmac.digest()]);
  }

  private pathOf(origin: string): string {
    const name = createHash('sha256').update(this.subject(origin)).digest('hex').slice(0, 32);
    return join(this.folder, `${name}.audit-index`);
  }

  /** Neither can hold a line end. */
  private subject(origin: string): string {
    return `${origin}\n${this.recorder}\n`;
  }
}
