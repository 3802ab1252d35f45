// What receipts and bundles say of themselves, unchecked: enough to pair them.
import { AnchorError, isMark, normaliseDigest, parseReceipt, type Entry } from '#anchor';
import { BundleError, hashFile, MANIFEST_FILE, STANDARD_NAMES, type BundleFiles, type Place } from '#bundle';
import { TlogError } from '#tlog';
import type { GivenReceipt } from './given.js';

/** Far above any receipt. */
const MAX_RECEIPT_BYTES = 4 * 2 ** 20;

export interface Claim {
  readonly root?: string;
  readonly manifest?: string;
}

export async function readReceipt({ parent, name }: Place): Promise<GivenReceipt | undefined> {
  const bytes = await parent.read(name, MAX_RECEIPT_BYTES);
  return bytes && { name: parent.pathOf(name), text: new TextDecoder().decode(bytes), found: true };
}

export function entryOf({ text }: GivenReceipt): Entry | undefined {
  try {
    return parseReceipt(text).entry;
  } catch (error) {
    if (error instanceof TlogError || error instanceof AnchorError) return undefined;
    throw error;
  }
}

export function sealOf(receipt: GivenReceipt): Entry | undefined {
  const entry = entryOf(receipt);
  return entry && !isMark(entry) ? entry : undefined;
}

export async function claimOf(open: () => BundleFiles): Promise<Claim> {
  const read = async (name: string): Promise<Uint8Array | undefined> => {
    const files = open();
    const path = await files.resolve(name);
    return path === undefined ? undefined : files.read(path);
  };
  const root = await read(STANDARD_NAMES.witness_root_txt).catch(ignoreBundleError);
  const manifest = await read(MANIFEST_FILE).catch(ignoreBundleError);
  return {
    root: root && normaliseDigest(new TextDecoder().decode(root)),
    manifest: manifest && hashFile(manifest),
  };
}

export function ignoreBundleError(error: unknown): undefined {
  if (error instanceof BundleError) return undefined;
  throw error;
}
