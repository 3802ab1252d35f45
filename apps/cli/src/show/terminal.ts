// Lines for a terminal. They are wrapped here, since text that the terminal wrapped could start a row and pass for ours.
import type { Line, Span } from '#verify';

/** What could drive a terminal, or hide or reorder text; before it, the joiners and tags that words and emoji need. */
const ACTIVE =
  /((?<=[^\0-~\p{C}\p{Z}])[\u200c\u200d](?=[^\0-~\p{C}\p{Z}])|\u{1f3f4}\u{e0067}\u{e0062}[\u{e0061}-\u{e007a}]{3}\u{e007f})|[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const RIGHT_TO_LEFT_WORDS = new RegExp(`${RIGHT_TO_LEFT.source}+(?: +${RIGHT_TO_LEFT.source}+)*`, 'gu');
const NO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const TAB = '    ';
const SLICE = 2 ** 16;
const MIN_ROOM = 24;

/** With escapes for what is not safe to print. A tab stays, if asked for. */
export function visible(text: string, tab = '\\t'): string {
  if (!/[^ -~]/.test(text)) return text;
  return text.replace(ACTIVE, (character, needed?: string) => {
    if (needed !== undefined) return needed;
    if (character === '\t') return tab;
    return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  });
}

/** A span as it is printed, in slices, since one may have many megabytes. */
export function* visibleSlices(span: Span, isBlock = false): Generator<string> {
  const text = typeof span === 'string' ? span : span.text;
  for (let at = 0; at < text.length;) {
    const end = at + SLICE + Number((text.codePointAt(at + SLICE - 1) ?? 0) > 0xffff);
    yield visible(text.slice(at, end), isBlock ? TAB : undefined);
    at = end;
  }
}

export function hasRightToLeft(text: string): boolean {
  return RIGHT_TO_LEFT.test(text);
}

/** It reads in its own direction and moves nothing around it. The last mark serves terminals that know no isolates. */
function isolated(text: string): string {
  return hasRightToLeft(text) ? `\u2068${text}\u2069\u200e` : text;
}

/** One whole line of ours, which may quote a name. */
export function sentence(text: string): string {
  return `${visible(text).replace(RIGHT_TO_LEFT_WORDS, isolated)}\n`;
}

/** Rows of at most `width` columns. In a block each line starts with `|`, and any row that goes on with `:`. */
export function* rowsOf({ depth, spans, block }: Line, width: number): Generator<string> {
  const indent = ' '.repeat(Math.max(0, Math.min(2 * depth, width - MIN_ROOM)));
  const nextMargin = `${indent}${block ? '' : '  '}: `;
  let row = block ? `${indent}| ` : indent;
  let room = width - row.length;
  for (const [i, span] of spans.entries()) {
    const isQuoted = typeof span !== 'string' && spans[i + 1] === '"';
    for (const text of visibleSlices(span, block)) {
      for (let at = 0; at < text.length;) {
        let [fits, used] = fit(text, at, room);
        // The closing quote needs a column too, or it would stand alone in the next row.
        if (isQuoted && fits === text.length && used === room) [fits, used] = fit(text, at, room - 1);
        const isFresh = row === nextMargin || row === `${nextMargin}"`;
        const end = fits === text.length ? fits : breakIn(text, at, fits, isFresh || room > MIN_ROOM);
        row += isolated(text.slice(at, end));
        room -= used;
        at = end;
        if (at === text.length) break;
        // An opening quote goes along with its text.
        const quote = isQuoted && end === 0 && row.endsWith('"') ? '"' : '';
        yield `${row.slice(0, row.length - quote.length)}\n`;
        row = nextMargin + quote;
        room = width - row.length;
      }
    }
  }
  yield `${row.trimEnd()}\n`;
}

/** Where the text from `at` stops fitting, and how many columns it takes up to there. */
function fit(text: string, at: number, room: number): [end: number, used: number] {
  let used = 0;
  while (at < text.length) {
    const point = text.codePointAt(at)!;
    const columns = point < 0x300 ? 1 : columnsOf(point);
    if (used + columns > room) break;
    used += columns;
    at += point > 0xffff ? 2 : 1;
  }
  return [at, used];
}

/** Never too few: terminals disagree about emoji and symbols, and too many only wraps a row sooner. */
function columnsOf(point: number): number {
  if (NO_WIDTH.test(String.fromCodePoint(point))) return point === 0xfe0f ? 1 : 0;
  return point < 0x1100 || (point >= 0x1e00 && point < 0x2300) ? 1 : 2;
}

/** After the last space, if that is near. Otherwise a long word is cut, and a short one goes to the next row. */
function breakIn(text: string, start: number, end: number, mustCut: boolean): number {
  for (let at = end; at > start && at > end - MIN_ROOM; at--) if (text[at - 1] === ' ') return at;
  return mustCut ? end : start;
}
