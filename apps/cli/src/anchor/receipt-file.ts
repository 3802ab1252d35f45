import { accessSync, constants, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import {
  AnchorError,
  formatEntry,
  parseReceipt,
  RECEIPT_EXTENSION,
  verifyReceipt,
  type ProvedEntry,
} from '#anchor';
import type { Anchor, LogClient } from '#client';
import { UnverifiedError } from '#recorder';
import { sha256, TlogError, toHex, type Trust } from '#tlog';
import { CliError, describeFailure, ExitStatus } from '../output/failure.js';
import { readFileIfPresent } from '../files/read-file.js';
import { replaceFile, unwritable } from '../files/write-file.js';

const RECEIPT = 'the receipt';

/** Finds out, before anything is sent, that a receipt can go here without displacing some other file. */
export function prepareReceiptPath(path: string): void {
  if (/[\\/]$/.test(path))
    throw new CliError('usage', `--receipt ${path} names a folder; use --receipts for that`);
  const existing = readFileIfPresent(path, RECEIPT)?.toString();
  if (existing?.trim() && !path.endsWith(RECEIPT_EXTENSION) && !existing.includes('c2sp.org/tlog-proof@')) {
    throw new CliError(
      'file_exists',
      `${path} exists and is not a receipt; give another --receipt (nothing was sent)`,
    );
  }
  try {
    mkdirSync(dirname(path), { recursive: true });
    accessSync(dirname(path), constants.W_OK);
  } catch (error) {
    throw unwritable(path, RECEIPT, error);
  }
}

/**
 * The receipt that is there, if it proves this entry. It stays, since its older checkpoint dates the entry more tightly.
 * Throws if it proves another entry of this log, in a tree that the log no longer has.
 */
export async function existingReceipt(
  path: string,
  anchor: Anchor,
  trust: Trust,
  client: LogClient,
): Promise<string | undefined> {
  const text = readFileIfPresent(path, RECEIPT)?.toString();
  const earlier = text ? provedBy(text, trust) : undefined;
  if (earlier?.checkpoint.origin !== anchor.checkpoint.origin) return undefined;
  if (earlier.index === anchor.index && formatEntry(earlier.entry) === formatEntry(anchor.entry)) return text;
  await client.checkConsistency(earlier.checkpoint, anchor.checkpoint).catch((error: unknown) => {
    const isFork = describeFailure(error).exitStatus === ExitStatus.checkFailed;
    const cause = isFork ? 'the log has signed another history since' : (error as Error).message;
    throw new UnverifiedError({
      code: isFork ? 'log_misbehaved' : 'log_unreachable',
      standing: isFork ? 'against' : 'could_not_tell',
      message: `${path} proves entry ${earlier.index} of this log, and is kept, but ${cause}`,
    });
  });
  return undefined;
}

/** Another receipt may be the only evidence of something, so it is copied aside first. Returns the copy's path. */
export function saveReceipt(path: string, { receipt }: Anchor): string | undefined {
  const existing = readFileIfPresent(path, RECEIPT);
  let keptAs: string | undefined;
  // What a full disk left of this very receipt is evidence of nothing.
  if (existing !== undefined && !Buffer.from(receipt).subarray(0, existing.length).equals(existing)) {
    // Named by content, so that no copy displaces another, and like a receipt, so that globs skip it.
    const stem = path.endsWith(RECEIPT_EXTENSION) ? path.slice(0, -RECEIPT_EXTENSION.length) : path;
    keptAs = `${stem}.replaced-${toHex(sha256(existing).subarray(0, 8))}${RECEIPT_EXTENSION}`;
    replaceFile(keptAs, existing, 'a copy of the earlier receipt');
  }
  replaceFile(path, receipt, RECEIPT);
  return keptAs;
}

function provedBy(text: string, trust: Trust): ProvedEntry | undefined {
  try {
    return verifyReceipt(parseReceipt(text), trust);
  } catch (error) {
    if (error instanceof TlogError || error instanceof AnchorError) return undefined;
    throw error;
  }
}
