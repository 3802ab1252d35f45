// What may name a run's folder beside other runs, when the name comes from an agent.
import { holdsToken, PENDING_NAME_FILE, RECEIPT_EXTENSION } from '#anchor';
import { JOURNAL_FILE, MANIFEST_FILE, STANDARD_NAMES, TRACE_FILE } from '#bundle';

const MAX_LENGTH = 128;
const SEGMENT = /^[A-Za-z0-9][A-Za-z0-9._@=-]*$/;
/** Windows opens the device whatever extension follows. */
const DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/;
/** A folder of such a name would make the folder of all runs look like one run. */
const BUNDLE_FILES: ReadonlySet<string> = new Set([
  ...Object.values(STANDARD_NAMES),
  MANIFEST_FILE,
  TRACE_FILE,
  JOURNAL_FILE,
  PENDING_NAME_FILE,
  'run_details.json',
  'hidden_values.jsonl',
]);
const ERASURE = /\.erasure-\d+$/;

/** Why it cannot be such a name, as the rest of a sentence; undefined if it can. It never quotes the name. */
export function folderNameProblem(name: string): string | undefined {
  const lower = name.toLowerCase();
  if (name.length > MAX_LENGTH || !SEGMENT.test(name))
    return `must be one path segment: up to ${MAX_LENGTH} of A-Z a-z 0-9 . _ @ = -, starting with a letter or digit`;
  if (name.endsWith('.')) return 'must not end in a dot, which Windows drops';
  if (DEVICE.test(lower)) return 'is that of a device on Windows';
  if (BUNDLE_FILES.has(lower)) return "is that of a bundle's file";
  // A receipt is written under a longer name first.
  if (lower.includes(RECEIPT_EXTENSION)) return 'is that of a receipt';
  if (ERASURE.test(lower)) return 'is that of an erasure';
  if (holdsToken(name)) return 'holds a token, and names are public for ever';
  return undefined;
}
