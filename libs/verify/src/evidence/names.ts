// The names of what lies beside a bundle.
import { baseName, isZipName, MANIFEST_FILE, OPENINGS_FILE, STANDARD_NAMES, TRACE_FILE } from '#bundle';
import { MARK_PROOFS_EXTENSION } from '../marks/proofs-file.js';

/** A browser numbers a second download, before either ending. Browsers and mail may add `.txt`. */
const RECEIPT = /^(.*?)( ?\(\d{1,4}\))?\.tlog-proof( ?\(\d{1,4}\))?(?:\.txt)?$/is;
/** One that `anchor` has put aside. */
const REPLACED = /\.replaced-[0-9a-f]+$/;

const BUNDLE_FILES: readonly string[] = [
  MANIFEST_FILE,
  TRACE_FILE,
  OPENINGS_FILE,
  ...Object.values(STANDARD_NAMES),
];

export interface ReceiptName {
  /** All before the ending: "run (1)" may be a folder's own name. */
  readonly stem: string;
  /** Without a browser's number. */
  readonly original: string;
  readonly copy: number;
  readonly isReplaced: boolean;
}

export function parseReceiptName(name: string): ReceiptName | undefined {
  const [, original, before = '', after = ''] = RECEIPT.exec(name.normalize('NFC')) ?? [];
  if (original === undefined) return undefined;
  const copy = Number(/\d+/.exec(after || before)?.[0] ?? 0);
  return { stem: original + before + after, original, copy, isReplaced: REPLACED.test(original) };
}

/** A receipt, or the proofs of marks. */
export function isProofName(name: string): boolean {
  return RECEIPT.test(name) || name.endsWith(MARK_PROOFS_EXTENSION);
}

/** Whether a verdict may read a file of this name. */
export function isEvidenceName(path: string): boolean {
  const name = baseName(path);
  return BUNDLE_FILES.includes(name) || isProofName(name) || isZipName(name);
}
