import { equalBytes, toBase64 } from './bytes.js';
import { TlogError } from './errors.js';
import { emptyTreeHash, parseHash, type TreeHead } from './hash.js';
import type { SignerKey } from './keys.js';
import { signNote } from './note.js';
import { parseDecimal } from './text.js';

/** The text of a C2SP tlog-checkpoint. Only `verifyCheckpoint` says whether to believe it. */
export interface Checkpoint extends TreeHead {
  readonly origin: string;
  /** Other logs may write extension lines; they are kept so that the text prints back as it was signed. */
  readonly extensions?: readonly string[];
}

export function formatCheckpoint({ origin, size, hash, extensions = [] }: Checkpoint): string {
  return `${[origin, size, toBase64(hash), ...extensions].join('\n')}\n`;
}

/** Parses a note's text, without its signatures. */
export function parseCheckpoint(text: string): Checkpoint {
  if (!text.endsWith('\n')) throw malformed('its last line has no line end');
  const [origin, sizeLine = '', hashLine = '', ...extensions] = text.slice(0, -1).split('\n');
  const size = parseDecimal(sizeLine);
  const hash = parseHash(hashLine);
  if (!origin) throw malformed('its first line, the origin, is empty');
  if (size === undefined) throw malformed('its second line is not a tree size below 2^53');
  if (hash === undefined) throw malformed('its third line is not a tree hash in base64');
  if (extensions.includes('')) throw malformed('it holds an empty line');
  return extensions.length === 0 ? { origin, size, hash } : { origin, size, hash, extensions };
}

/** The signed note for a tree head. The key's name is the log's origin. */
export function signCheckpoint({ size, hash }: TreeHead, key: SignerKey): string {
  return signNote(formatCheckpoint({ origin: key.name, size, hash }), key);
}

/** A tree of size 0 has one possible hash. */
export function isPossibleTree({ size, hash }: TreeHead): boolean {
  return size > 0 || equalBytes(hash, emptyTreeHash());
}

function malformed(cause: string): TlogError {
  return new TlogError('malformed_checkpoint', `the checkpoint is malformed: ${cause}`);
}
