// Finds a person's text wherever a reader would see it. `erase --match` relies on this: see docs/guides/reading.md.
import { joinChunks, joinEvents, type JoinedText } from './streams.js';
import { CHUNKS, type Value } from './value.js';

/** A long text is searched in overlapping windows, so that its other spellings take little memory. */
const WINDOW = 2 ** 18;
/** A character that is percent-encoded three times over takes up to 21. */
const OVERLAP_PER_CHARACTER = 32;
const MIN_OVERLAP = 4096;
/** JSON in JSON in a URL in JSON is four. */
const MAX_ENCODINGS = 4;
/** Two characters of one folded word. Scripts with no letter case often have no spaces either. */
const IN_WORD = /^[\p{Ll}\p{Nd}]{2}$/u;
/** An address goes on over these too, as `ana@example.com` does in `jo.ana@example.com` and `ana@example.com.au`. */
const ADDRESS_BEFORE = /[\p{Ll}\p{Nd}][._+'-]$/u;
const ADDRESS_AFTER = /^[.-][\p{Ll}\p{Nd}]/u;

const utf8 = new TextDecoder();
const latin1 = new TextDecoder('latin1');
const JSON_ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
const ENTITIES: Record<string, string> = { amp: '&', apos: "'", gt: '>', lt: '<', nbsp: ' ', quot: '"' };

const DECODERS: readonly [sign: string, decode: (text: string) => string][] = [
  ['\\', unescapeJson],
  ['%', decodePercents],
  ['&', decodeEntities],
];

/** One spelling for texts that differ only in letter case, normalisation form, white space or invisible marks. */
export function foldText(text: string): string {
  if (!/[^ -~]/.test(text)) return text.toLowerCase().replace(/ {2,}/g, ' ');
  return (
    text
      .replace(/[\0\p{Default_Ignorable_Code_Point}]/gu, '')
      // Normalising takes quadratic time in a run of marks, and no language has one so long.
      .replace(/(\p{M}{30})\p{M}+/gu, '$1')
      .normalize('NFKD')
      // By way of upper case, so that ß is ss.
      .toLowerCase()
      .toUpperCase()
      .toLowerCase()
      .replaceAll('ς', 'σ')
      .replaceAll('i\u0307', 'i')
      .replaceAll('’', "'")
      .normalize('NFC')
      .replace(/\s+/g, ' ')
  );
}

export function isMailAddress(text: string): boolean {
  return /^[^\s@]+@[^\s@.]+\.[^\s@]+$/.test(foldText(text).trim());
}

/** Looks for any of several texts. With `wholeWords`, `ana` is not found in `diana`, nor `47` in `4711`. */
export class TextSearch {
  readonly #needles: readonly string[];
  readonly #overlap: number;
  readonly #hasSpace: boolean;

  constructor(
    texts: readonly string[],
    private readonly wholeWords = false,
  ) {
    this.#needles = texts.map((text) => foldText(text).trim());
    this.#overlap = Math.max(MIN_OVERLAP, ...texts.map(({ length }) => length * OVERLAP_PER_CHARACTER));
    this.#hasSpace = this.#needles.some((needle) => needle.includes(' '));
  }

  inValue(value: Value): boolean {
    if (typeof value === 'string') return this.#inBody(value);
    switch (value.kind) {
      case 'literal':
        return this.inText(value.text);
      case 'bytes': {
        const text = utf8.decode(value.bytes);
        return this.#inBody(text) || (text.includes('\ufffd') && this.inText(latin1.decode(value.bytes)));
      }
      case 'list':
        return value.items.some((item) => this.inValue(item));
      case 'record':
        return value.members.some(([name, member]) => this.inText(name) || this.inValue(member));
      case 'described': {
        const { what, name, value: inner } = value;
        if (name !== undefined && this.inText(name)) return true;
        if (inner === undefined) return false;
        const isStream = what === CHUNKS && typeof inner === 'object' && inner.kind === 'list';
        return this.inValue(inner) || (isStream && this.#inJoined(joinChunks(inner.items)));
      }
    }
  }

  inText(text: string): boolean {
    const step = Math.max(WINDOW, this.#overlap);
    for (let at = 0; at < text.length; at += step)
      if (this.#inAnySpelling(text.slice(at, at + step + this.#overlap))) return true;
    return false;
  }

  #inBody(text: string): boolean {
    return this.inText(text) || joinEvents(text).some((joined) => this.inText(joined.text));
  }

  #inJoined(joined: readonly JoinedText[]): boolean {
    return joined.some(({ text }) => this.#inBody(text));
  }

  /** Nothing says how a text is encoded, so each order of the decoders is tried. */
  #inAnySpelling(text: string): boolean {
    if (this.#has(text)) return true;
    if (!/[\\%&]/.test(text)) return false;
    const depths = new Map([[text, 0]]);
    for (const [spelling, depth] of depths) {
      for (const [sign, decode] of DECODERS) {
        if (depth === MAX_ENCODINGS || !spelling.includes(sign)) continue;
        const decoded = decode(spelling);
        if (depths.has(decoded)) continue;
        if (this.#has(decoded)) return true;
        depths.set(decoded, depth + 1);
      }
    }
    return false;
  }

  #has(text: string): boolean {
    const folded = foldText(text);
    if (this.#needles.some((needle) => this.#includes(folded, needle))) return true;
    if (!this.#hasSpace || !folded.includes('+')) return false;
    // In a query or a form, a plus is a space. A telephone number has both.
    const spaced = folded.replace(/[+ ]+/g, ' ');
    return this.#needles.some(
      (needle) => needle.includes(' ') && this.#includes(spaced, needle.replace(/[+ ]+/g, ' ')),
    );
  }

  #includes(text: string, needle: string): boolean {
    const splitsWord = (at: number): boolean => at > 0 && IN_WORD.test(text.slice(at - 1, at + 1));
    const splitsAddress = (start: number, end: number): boolean =>
      (ADDRESS_BEFORE.test(text.slice(Math.max(0, start - 2), start)) ||
        ADDRESS_AFTER.test(text.slice(end, end + 2))) &&
      isMailAddress(needle);
    for (let at = text.indexOf(needle); at !== -1; at = text.indexOf(needle, at + 1)) {
      const end = at + needle.length;
      if (!this.wholeWords || !(splitsWord(at) || splitsWord(end) || splitsAddress(at, end))) return true;
    }
    return false;
  }
}

function unescapeJson(text: string): string {
  return text.replace(/\\(?:u([\da-f]{4})|(["'\\/bfnrt]))/gi, (escape, code?: string, letter?: string) => {
    if (code !== undefined) return String.fromCharCode(parseInt(code, 16));
    return JSON_ESCAPES[letter!] ?? (/[A-Z]/.test(letter!) ? escape : letter!);
  });
}

function decodePercents(text: string): string {
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) => {
    const bytes = Uint8Array.from(run.slice(1).split('%'), (hex) => parseInt(hex, 16));
    const decoded = utf8.decode(bytes);
    return decoded.includes('\ufffd') && bytes.length === 1 ? latin1.decode(bytes) : decoded;
  });
}

function decodeEntities(text: string): string {
  return text.replace(
    /&(?:#(\d{1,7}|x[\da-f]{1,6})|([a-z]{2,4}));/gi,
    (entity, code?: string, name?: string) => {
      if (code === undefined) return ENTITIES[name!] ?? entity;
      const point = Number(`0${code}`);
      return point <= 0x10ffff ? String.fromCodePoint(point) : entity;
    },
  );
}
