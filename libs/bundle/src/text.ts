import { quote } from '#tlog';
import { BundleError } from './errors.js';

const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Keeps a byte order mark, since Cogitator refuses one. */
export function decodeUtf8(bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes);
  } catch {
    throw new BundleError(
      'malformed_json',
      'it is not valid UTF-8; an editor may have saved it in another encoding',
    );
  }
}

const WHITE_SPACE = /\p{White_Space}/u;

/** Rust's trim, which unlike JavaScript's takes U+0085 and leaves a byte order mark. */
export function trimWhiteSpace(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && WHITE_SPACE.test(text[start]!)) start++;
  while (start < end && WHITE_SPACE.test(text[end - 1]!)) end--;
  return text.slice(start, end);
}

/** A file name or hash from a bundle, for a message: bare when it is plain, else quoted. */
export function showName(name: string): string {
  return /^[\w./-]{1,200}$/.test(name) ? name : quote(name);
}
