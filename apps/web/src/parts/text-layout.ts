/** Plain text, or a stretch that the browser is to order by itself, apart from its neighbours. */
export type Piece = string | { readonly dir: 'ltr' | 'rtl'; readonly pieces: readonly Piece[] };

// Each repeat in these patterns has a bound, or a text of megabytes would overflow the stack.

/** The blocks that Unicode keeps for right-to-left scripts. */
const RTL_BLOCKS = String.raw`\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}`;
const RTL = RegExp(`[${RTL_BLOCKS}]`, 'u');
/** From one such character to the last that comes before a letter of another script. */
const RTL_RUN = RegExp(
  String.raw`([${RTL_BLOCKS}](?:[^\p{L}${RTL_BLOCKS}]{0,100}[${RTL_BLOCKS}]){0,50000})`,
  'u',
);
/** What is between double quotes, as in JSON. Hebrew has that mark inside words too. */
const QUOTED = /(?<![\p{L}\\])(")((?:[^"\\]|\\.){0,50000})(")/u;
const STARTS_AS_JSON = /^\s*[[{"]/;

/**
 * Gives each line, and each quoted string, the direction of most of its words. Left alone, a browser would also swap
 * the numbers and the members of a list that follow a right-to-left word.
 */
export function layOut(text: string): Piece[] {
  if (!RTL.test(text)) return [text];
  return text.split(/(\n)/).map((line) => {
    if (!RTL.test(line)) return line;
    const dir = STARTS_AS_JSON.test(line) ? 'ltr' : directionOf(line);
    const parts = line.split(QUOTED);
    return { dir, pieces: parts.flatMap((part, i) => (i % 4 === 2 ? quoted(part) : runs(part, dir))) };
  });
}

function quoted(text: string): Piece {
  if (!RTL.test(text)) return text;
  const dir = /^\s*[[{]/.test(text) ? 'ltr' : directionOf(text);
  return { dir, pieces: runs(text, dir) };
}

function runs(text: string, dir: 'ltr' | 'rtl'): Piece[] {
  if (dir === 'rtl') return [text];
  return text.split(RTL_RUN).map((part, i) => (i % 2 === 0 ? part : { dir: 'rtl', pieces: [part] }));
}

/** The first letter only breaks a tie: an English sentence may start with a Hebrew name, and the reverse. */
function directionOf(text: string): 'ltr' | 'rtl' {
  let [lead, first] = [0, 0];
  for (const [, letter] of text.matchAll(/(\p{L})\S{0,100}/gu)) {
    const side = RTL.test(letter!) ? 1 : -1;
    lead += side;
    first ||= side;
  }
  return (lead || first) > 0 ? 'rtl' : 'ltr';
}

const JOINING = String.raw`[\p{scx=Arab}\p{scx=Syrc}\u0900-\u0dff]`;
/** One joiner or selector, where it is part of the spelling: in Persian and Indic words, and in emoji. */
const SPELLING = [
  String.raw`(?<=${JOINING})[\u200c\u200d](?=${JOINING})`,
  String.raw`(?<=\p{ExtPict}[\ufe0f\p{EMod}]?)\u200d(?=\p{ExtPict})`,
  String.raw`(?<=\p{ExtPict})\ufe0f`,
].join('|');
const UNSEEN = RegExp(
  String.raw`((?:(?=[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{DI}])(?![\t\n]|${SPELLING})[^]){1,1000})`,
  'u',
);

/** The odd parts are control characters but tab and line feed, and the marks that reorder or hide text. */
export function splitUnseen(text: string): string[] {
  return text.split(UNSEEN);
}
