import { BundleError } from './errors.js';
import { canonicalJson } from './json/canonical.js';
import { parseStrictJson } from './json/parse.js';
import { hashFile } from './manifest.js';
import { decodeUtf8 } from './text.js';

const REPAIRS: [cause: string, undo: (text: string) => string][] = [
  ['its line ends were changed from LF to CRLF', (text) => text.replaceAll('\r\n', '\n')],
  ['a byte order mark (BOM) was added', (text) => text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n')],
  ['only the white space or line end at its end was changed', (text) => `${text.trimEnd()}\n`],
  ['its JSON was reformatted, with the same content', (text) => `${canonicalJson(parseStrictJson(text))}\n`],
];

/** Names a harmless change only when undoing it gives back the expected hash. */
export function causeOfChange(bytes: Uint8Array, expectedHash: string): string | undefined {
  try {
    const text = decodeUtf8(bytes);
    return REPAIRS.find(([, undo]) => {
      const original = undo(text);
      return original !== text && hashFile(original) === expectedHash;
    })?.[0];
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}
