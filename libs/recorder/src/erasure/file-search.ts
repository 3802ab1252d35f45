// The search for a text in what is not one of a run's values.
import { parseJson, readValue, TextSearch } from '#verify';

/** A short number is in one of any few hundred hashes. */
const HASH = /\b[0-9a-f]{64}\b/g;
const strictUtf8 = new TextDecoder('utf-8', { fatal: true });

export class FileSearch extends TextSearch {
  /** Undefined if the text is not seen, and the file is not text: it may be compressed. */
  inFile(bytes: Uint8Array): boolean | undefined {
    if (this.inValue({ kind: 'bytes', bytes, base64: '' })) return true;
    const text = textOf(bytes);
    if (text === undefined) return undefined;
    // A journal, or a copy of a bundle's file, has stored values, in which bytes are in base64.
    return text.split('\n').some((line) => {
      const json = line.includes('$holdfast:') ? parseJson(line.trim()) : undefined;
      return json !== undefined && this.inValue(readValue(json));
    });
  }

  /** In a JSON file of the format's own, whose members' names, numbers and hashes are nobody's text. */
  inRecord(bytes: Uint8Array): boolean {
    const json = parseJson(textOf(bytes) ?? '');
    return json === undefined ? this.inFile(bytes) !== false : this.inStrings(json);
  }

  inStrings(value: unknown): boolean {
    if (typeof value === 'string') return this.inText(value.replace(HASH, ' '));
    return (
      typeof value === 'object' && value !== null && Object.values(value).some((each) => this.inStrings(each))
    );
  }
}

function textOf(bytes: Uint8Array): string | undefined {
  try {
    return bytes.includes(0) ? undefined : strictUtf8.decode(bytes);
  } catch {
    return undefined;
  }
}
