export type Matcher = (name: string) => boolean;

const DOT = 0x2e;
const WITHIN_PART = -1;
const ANYTHING = -2;

/**
 * `**` matches any run of characters and `*` any run without a dot; all else is literal. Names come from a
 * model, so this follows every way of matching at once, in one pass, where a regular expression would backtrack.
 */
export function compileGlob(pattern: string): Matcher {
  const lower = pattern.toLowerCase();
  const firstStar = lower.indexOf('*');
  if (firstStar === -1) return (name) => name === lower;

  const prefix = lower.slice(0, firstStar);
  const tokens = Array.from(lower.slice(firstStar).matchAll(/\*+|[^*]/g), ([token]) => {
    if (token === '*') return WITHIN_PART;
    return token.length > 1 ? ANYTHING : token.charCodeAt(0);
  });
  // reached[i]: the first i tokens match what has been read of the name.
  const reached = new Uint8Array(tokens.length + 1);
  return (name) => {
    if (!name.startsWith(prefix)) return false;
    reached.fill(0).fill(1, 0, 2);
    for (let at = prefix.length; at < name.length; at++) advance(reached, tokens, name.charCodeAt(at));
    return reached[tokens.length] === 1;
  };
}

function advance(reached: Uint8Array, tokens: readonly number[], char: number): void {
  let before = reached[0];
  reached[0] = 0;
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i]!;
    const was = reached[i + 1];
    const matches =
      token >= 0 ? before && token === char : reached[i] || (was && (token === ANYTHING || char !== DOT));
    reached[i + 1] = matches ? 1 : 0;
    before = was;
  }
}
