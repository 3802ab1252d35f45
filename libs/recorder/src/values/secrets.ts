// Finds the strings that a run must never write, in their usual spellings, and replaces them.
import { invalidOption } from '../errors.js';

/**
 * No escaping changes it, so an agent that is given it on replay, and puts it in a URL or in JSON, records what it did
 * live. It is the same for every secret, so their order does not reach the root.
 */
export const SECRET_MARKER = '__secret__';

/** For a text that arrives in pieces. Whatever might be the start of a secret is held back until that is known. */
export interface PieceFilter {
  /** Gives what can be written now. Bytes go in and come out as `latin1`. */
  push(piece: string): string;
  /** Gives what is still held back. */
  end(): string;
}

/** A secret, cut into runs of letters and digits and single other characters, each with its spellings. */
type Pattern = readonly (readonly string[])[];
type Span = [start: number, end: number];

const UNIT = /[A-Za-z0-9]+|[^]/gu;

export function checkSecrets(secrets: unknown): asserts secrets is readonly string[] | undefined {
  if (secrets === undefined) return;
  if (!Array.isArray(secrets)) throw invalidOption('`secrets` must be a list of strings');
  for (const [i, secret] of secrets.entries()) {
    if (typeof secret === 'string' && secret.trim() !== '') continue;
    const unset = secret === undefined || typeof secret === 'string';
    throw invalidOption(
      unset
        ? `secrets[${i}] is ${secret === undefined ? 'undefined' : 'empty'}; set the variable that it is read from, or leave it out`
        : `secrets[${i}] must be a string`,
    );
  }
}

export class Secrets {
  private readonly patterns: readonly Pattern[];
  /** No spelling is shorter than its secret, so most names and many values need no search. */
  private readonly shortest: number;

  constructor(secrets: readonly string[]) {
    // One that was read from a file ends in a newline, and is used without.
    const trimmed = new Set(secrets.map((secret) => secret.trim()));
    this.patterns = [...trimmed].map((secret) => secret.match(UNIT)!.map(spellingsOf));
    this.shortest = Math.min(...Array.from(trimmed, ({ length }) => length));
  }

  /** Replacing again changes nothing, so a replay records what it was given as it was. */
  replace(text: string): string {
    if (text.length < this.shortest) return text;
    for (;;) {
      const spans = this.spans(text);
      if (spans.length === 0) return text;
      let replaced = '';
      let at = 0;
      for (const [start, end] of spans) {
        replaced += text.slice(at, start) + SECRET_MARKER;
        at = end;
      }
      replaced += text.slice(at);
      // A marker and the text beside it can spell a secret anew.
      if (replaced === text) return text;
      text = replaced;
    }
  }

  replaceBytes(bytes: Buffer): Buffer {
    const text = bytes.toString('latin1');
    const replaced = this.replace(text);
    return replaced === text ? bytes : Buffer.from(replaced, 'latin1');
  }

  /** Replaces secrets in the keys of one object, Map or Set. A key that would then equal another gets a number. */
  distinct<Key>(keys: Key[]): Key[] {
    const replaced = keys.map((key) => (typeof key === 'string' ? this.replace(key) : key));
    if (keys.every((key, i) => Object.is(replaced[i], key))) return keys;
    const changed = [...keys.keys()].filter((i) => !Object.is(replaced[i], keys[i]));
    const taken = new Set<unknown>(keys.filter((key, i) => Object.is(replaced[i], key)));
    for (const i of changed.sort((a, b) => (keys[a]! < keys[b]! ? -1 : 1))) {
      const name = replaced[i] as string;
      for (let n = 2; taken.has(replaced[i]); n++) replaced[i] = `${name}#${n}`;
      taken.add(replaced[i]);
    }
    return replaced as Key[];
  }

  pieces(): PieceFilter {
    let held = '';
    const release = (end: number): string => {
      const text = held.slice(0, end);
      held = held.slice(end);
      return this.replace(text);
    };
    return {
      push: (piece) => {
        held += piece;
        const cut = Math.min(...this.patterns.map((pattern) => unfinishedFrom(pattern, held)));
        return release(this.spans(held).find(([start, end]) => start < cut && cut < end)?.[0] ?? cut);
      },
      end: () => release(held.length),
    };
  }

  /** Where the secrets are, in order. Those that overlap each other, or a marker, are joined with it. */
  private spans(text: string): Span[] {
    const found: Span[] = [];
    for (const pattern of this.patterns) findAll(pattern, text, found);
    if (found.length === 0) return found;
    findAll([[SECRET_MARKER]], text, found);
    const joined: Span[] = [];
    for (const span of found.sort((a, b) => a[0] - b[0])) {
      const last = joined.at(-1);
      if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
      else joined.push(span);
    }
    return joined;
  }
}

/** Encoders differ in which characters they escape, so each character may be spelled in any way. */
function spellingsOf(unit: string): string[] {
  if (/^[A-Za-z0-9]/.test(unit)) return [unit];
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, '0');
  const bytes = Buffer.from(unit);
  const percent = Array.from(bytes, (byte) => `%${hex(byte, 2)}`).join('');
  const unicode = unit.replace(/[^]/g, (half) => `\\u${hex(half.charCodeAt(0), 4)}`);
  const json = [
    inJson(unit),
    unicode,
    unicode.toUpperCase().replaceAll('U', 'u'),
    unit === '/' ? '\\/' : unit,
  ];
  const url = [percent, percent.toUpperCase(), unit === ' ' ? '+' : unit];
  // Twice, as in a tool's JSON inside a request's JSON, or a URL inside a URL.
  const twice = [...json.map(inJson), ...url.map((text) => text.replaceAll('%', '%25'))];
  return [...new Set([unit, bytes.toString('latin1'), ...json, ...url, ...twice])];
}

function findAll(pattern: Pattern, text: string, found: Span[]): void {
  for (const first of pattern[0]!) {
    for (let at = text.indexOf(first); at !== -1; at = text.indexOf(first, at + 1)) {
      const { end } = matchAt(pattern, text, at);
      if (end !== undefined) found.push([at, end]);
    }
  }
}

/** Where a secret may start that more text would finish; the text's length if nowhere. */
function unfinishedFrom(pattern: Pattern, text: string): number {
  const longest = pattern.reduce((sum, unit) => sum + Math.max(...unit.map(({ length }) => length)), 0);
  let at = Math.max(0, text.length - longest);
  while (at < text.length && !matchAt(pattern, text, at).unfinished) at++;
  return at;
}

/** One spelling can start another, as `%` starts `%25`, so every way of reading the text is followed. */
function matchAt(pattern: Pattern, text: string, start: number): { end?: number; unfinished: boolean } {
  let ends = [start];
  let unfinished = false;
  for (const unit of pattern) {
    const next: number[] = [];
    for (const at of ends) {
      for (const spelling of unit) {
        const end = at + spelling.length;
        if (end > text.length) unfinished ||= spelling.startsWith(text.slice(at));
        else if (text.startsWith(spelling, at) && !next.includes(end)) next.push(end);
      }
    }
    if (next.length === 0) return { unfinished };
    ends = next;
  }
  return { end: Math.max(...ends), unfinished };
}
