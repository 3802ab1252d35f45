// What the user has given to be checked, and what becomes of it when more is given.
import { RECEIPT_EXTENSION } from '#anchor';
import { isProofName, MARK_PROOFS_EXTENSION } from '#verify';

/** By path, with `/`. */
export type Files = ReadonlyMap<string, File>;

export interface Given {
  readonly files: Files;
  /** One that was given alone, after the bundle. */
  readonly lastReceipt?: string;
}

export function isReceiptName(name: string): boolean {
  return isProofName(name) && !name.endsWith(MARK_PROOFS_EXTENSION);
}

/** Receipts and the proofs of marks, with no folder around them. */
export function areOnlyProofs(files: Files): boolean {
  return files.size > 0 && [...files.keys()].every((path) => !path.includes('/') && isProofName(path));
}

/** A receipt that is given alone may have been saved under any name. It then gets its ending back. */
export async function nameLoneReceipt(files: Files): Promise<Files> {
  const [path = '', file] = files.size === 1 ? [...files][0]! : [];
  if (file === undefined || path.includes('/') || isProofName(path)) return files;
  const start = await file.slice(0, 64).text();
  return start.trimStart().startsWith('c2sp.org/tlog-proof')
    ? new Map([[path + RECEIPT_EXTENSION, file]])
    : files;
}

/** Proofs join the bundles that are there, or wait for the next. Anything else starts afresh. */
export function withMore(old: Given | undefined, more: Files): Given {
  if (old === undefined || more.size === 0) return { files: more };
  const files = new Map([...old.files, ...more]);
  if (areOnlyProofs(old.files)) return { files };
  if (!areOnlyProofs(more)) return { files: more };
  const receipts = [...more.keys()].filter(isReceiptName);
  return { files, lastReceipt: receipts.length > 1 ? undefined : (receipts[0] ?? old.lastReceipt) };
}

export function without({ files, lastReceipt }: Given, name: string): Given | undefined {
  const rest = new Map([...files].filter(([path]) => topOf(path) !== name));
  return rest.size === 0
    ? undefined
    : { files: rest, lastReceipt: lastReceipt === name ? undefined : lastReceipt };
}

/** The things that the user picked up. */
export function topNames({ files }: Given): string[] {
  return [...new Set(Array.from(files.keys(), topOf))];
}

export function topOf(path: string): string {
  return path.split('/', 1)[0]!;
}
