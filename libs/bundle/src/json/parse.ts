import { quote } from '#tlog';
import { BundleError, type BundleErrorCode } from '../errors.js';
import { formatJsonPath, MAX_INTEGER, MIN_INTEGER, type Json, type JsonObject } from './value.js';

export interface StrictJsonOptions {
  /** How deep arrays and objects may nest, the outermost being 1. The default is Cogitator's 127. */
  readonly maxDepth?: number;
  /** Returns fractions, exponents and -0 as numbers, where Cogitator refuses them. */
  readonly fractions?: boolean;
}

export const MAX_JSON_DEPTH = 127;
/** `{},` is three bytes of text and some sixty of heap, so a limit on bytes alone does not bound memory. */
export const MAX_JSON_VALUES = 10_000_000;

/** JSON as Cogitator reads it: exact 64-bit integers, no duplicate members, no lone surrogates. */
export function parseStrictJson(text: string, options: StrictJsonOptions = {}): Json {
  return new Parser(text, options.maxDepth ?? MAX_JSON_DEPTH, options.fractions ?? false, 1).document();
}

/** One line of a JSON Lines file, so that errors give its number. */
export function parseStrictJsonLine(text: string, line: number): Json {
  return new Parser(text, MAX_JSON_DEPTH, false, line).document();
}

/** Reads the one value between two places of a line, which may be that of the line's `member`. */
export type PartParser = (start: number, end: number, member?: string) => Json;

/** For the lines of a text, which share one file's limit on values. */
export function strictJsonParts(text: string): PartParser {
  const parser = new Parser(text, MAX_JSON_DEPTH, false, 1);
  return parser.part.bind(parser);
}

const QUOTE = 0x22;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

const NUMBER = /-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const EXACT_DIGITS = 15;
const LONGEST_INTEGER = 20;

class Parser {
  private at = 0;
  private values = 0;
  private depth = 0;
  /** The member or element being read at each depth; stale from `depth` on. */
  private readonly path: (string | number)[] = [];

  constructor(
    private readonly text: string,
    private readonly maxDepth: number,
    private readonly fractions: boolean,
    private readonly firstLine: number,
  ) {}

  document(): Json {
    if (this.text.startsWith('\ufeff')) {
      this.fail('the text starts with a byte order mark (BOM); save it as UTF-8 without one');
    }
    const value = this.value();
    if (this.peek() !== -1) this.fail('there is more text after the JSON value');
    return value;
  }

  part(start: number, end: number, member?: string): Json {
    this.at = start;
    this.depth = 0;
    const value = member === undefined ? this.value() : this.child(member);
    if (this.at > end) this.fail('the JSON value does not end in its line');
    if (this.peek() !== -1 && this.at < end) this.fail('there is more text after the JSON value');
    return value;
  }

  /** Skips white space, and gives the next code unit, or -1 at the end. */
  private peek(): number {
    const { text } = this;
    for (; this.at < text.length; this.at++) {
      const char = text.charCodeAt(this.at);
      if (char > 0x20 || (char !== 0x20 && char !== 0x0a && char !== 0x0d && char !== 0x09)) return char;
    }
    return -1;
  }

  private value(): Json {
    if (++this.values > MAX_JSON_VALUES) {
      this.fail(`there are more than ${MAX_JSON_VALUES} values, which is the limit`, 'too_large');
    }
    const char = this.peek();
    if (char === QUOTE) return this.string();
    if (char === OPEN_OBJECT) return this.object();
    if (char === OPEN_ARRAY) return this.array();
    if (char === MINUS || (char >= ZERO && char <= NINE)) return this.number();
    if (this.take('null')) return null;
    if (this.take('false')) return false;
    if (this.take('true')) return true;
    return this.expected('a value');
  }

  private take(word: string): boolean {
    if (!this.text.startsWith(word, this.at)) return false;
    this.at += word.length;
    return true;
  }

  /** Steps into an array or object, and says whether it has anything in it. */
  private open(close: number): boolean {
    if (this.depth >= this.maxDepth) this.fail(`arrays and objects nest more than ${this.maxDepth} deep`);
    this.at++;
    if (this.peek() !== close) return true;
    this.at++;
    return false;
  }

  private more(close: number): boolean {
    const char = this.peek();
    if (char !== COMMA && char !== close) this.expected(`"," or "${String.fromCharCode(close)}"`);
    this.at++;
    return char === COMMA;
  }

  private child(key: string | number): Json {
    this.path[this.depth++] = key;
    const value = this.value();
    this.depth--;
    return value;
  }

  private array(): Json[] {
    if (!this.open(CLOSE_ARRAY)) return [];
    // A literal is allocated at its size, where the first push would reserve 17 slots: 4% of a parsed run's heap.
    const array = [this.child(0)];
    while (this.more(CLOSE_ARRAY)) array.push(this.child(array.length));
    return array;
  }

  private object(): JsonObject {
    const object: JsonObject = {};
    if (!this.open(CLOSE_OBJECT)) return object;
    do {
      if (this.peek() !== QUOTE) this.expected('a member name in double quotes');
      const start = this.at;
      const name = this.string();
      if (Object.hasOwn(object, name)) {
        this.at = start;
        this.fail(`duplicate member ${quote(name)}`);
      }
      if (this.peek() !== COLON) this.expected('":"');
      this.at++;
      const value = this.child(name);
      if (name !== '__proto__') object[name] = value;
      else
        Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
    } while (this.more(CLOSE_OBJECT));
    return object;
  }

  private string(): string {
    const { text } = this;
    const start = this.at;
    let plain = true;
    let end = start + 1;
    for (; end < text.length; end++) {
      const char = text.charCodeAt(end);
      if (char === QUOTE) break;
      if (char === BACKSLASH) {
        ESCAPE.lastIndex = this.at = end;
        if (!ESCAPE.test(text)) this.fail(`${quote(text.slice(end, end + 2))} starts no valid escape`);
        end = ESCAPE.lastIndex - 1;
        plain = false;
      } else if (char < 0x20) {
        this.at = end;
        this.fail(`a string holds the unescaped control character ${quote(text[end]!)}`);
      } else if (char >= 0xd800 && char <= 0xdfff) {
        plain = false;
      }
    }
    this.at = start;
    if (end >= text.length) this.fail('the text ends inside a string; it may be cut short');
    const value = plain ? text.slice(start + 1, end) : (JSON.parse(text.slice(start, end + 1)) as string);
    if (!plain && !value.isWellFormed()) this.fail('a string holds a lone surrogate, which is not Unicode');
    this.at = end + 1;
    return value;
  }

  /** Reads a small whole number without the regular expression, which would add 10% to checking a bundle. */
  private number(): number | bigint {
    const { text } = this;
    let end = this.at;
    let value = 0;
    let char = text.charCodeAt(end);
    for (; char >= ZERO && char <= NINE; char = text.charCodeAt(++end)) value = value * 10 + (char - ZERO);
    const digits = end - this.at;
    const small = digits === 1 || (digits > 1 && digits <= EXACT_DIGITS && text.charCodeAt(this.at) !== ZERO);
    if (!small || char === DOT || (char | 0x20) === 0x65) return this.unusualNumber();
    this.at = end;
    return value;
  }

  private unusualNumber(): number | bigint {
    NUMBER.lastIndex = this.at;
    const [spelling, fraction, exponent] = NUMBER.exec(this.text) ?? this.expected('a number');
    let value: number | bigint = Number(spelling);
    if (fraction !== undefined || exponent !== undefined || spelling === '-0') {
      if (!this.fractions) {
        this.fail(
          `the number ${quote(spelling)} is not a plain integer: no fraction, exponent or -0 is allowed`,
        );
      }
      if (!Number.isFinite(value)) this.fail(`the number ${quote(spelling)} is too large`);
    } else if (!Number.isSafeInteger(value)) {
      if (spelling.length <= LONGEST_INTEGER) value = BigInt(spelling);
      if (typeof value === 'number' || value < MIN_INTEGER || value > MAX_INTEGER) {
        this.fail(`the integer ${quote(spelling)} is outside -2^63 to 2^64-1`);
      }
    }
    this.at += spelling.length;
    return value;
  }

  private expected(what: string): never {
    const found = this.text.codePointAt(this.at);
    return this.fail(
      `expected ${what}, but ${found === undefined ? 'the text ends' : `found ${quote(String.fromCodePoint(found))}`}`,
    );
  }

  private fail(problem: string, code: BundleErrorCode = 'malformed_json'): never {
    let line = this.firstLine;
    let lineStart = 0;
    for (let i = this.text.indexOf('\n'); i !== -1 && i < this.at; i = this.text.indexOf('\n', lineStart)) {
      line++;
      lineStart = i + 1;
    }
    const member = this.depth === 0 ? '' : `, at ${formatJsonPath(this.path.slice(0, this.depth))}`;
    throw new BundleError(code, `${problem} (line ${line}, column ${this.at - lineStart + 1}${member})`);
  }
}
