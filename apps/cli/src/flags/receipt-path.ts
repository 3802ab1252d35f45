import { basename, isAbsolute, join, relative, resolve } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';

export interface ReceiptOptions {
  readonly receipt?: string;
  readonly receipts?: string;
}

/** The folder's own name, however its path was spelled: `.`, `run/` and `run/sub/..` too. */
export function bundleName(folder: string): string {
  return basename(resolve(folder));
}

/** By default beside the bundle, never inside it, where it would be a file that the manifest does not list. */
export function bundleReceiptPath(folder: string, { receipt, receipts }: ReceiptOptions): string {
  if (receipt !== undefined) return receipt;
  if (receipts !== undefined) return join(receipts, bundleName(folder) + RECEIPT_EXTENSION);
  const beside = resolve(folder) + RECEIPT_EXTENSION;
  return isAbsolute(folder) ? beside : relative('.', beside);
}

/** A bare root has no folder to lie beside: by default its receipt is in the current one. */
export function rootReceiptPath(root: string, { receipt, receipts = '.' }: ReceiptOptions): string {
  return receipt ?? join(receipts, root + RECEIPT_EXTENSION);
}
