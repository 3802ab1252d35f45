import fc from 'fast-check';
import { expect, it } from 'vitest';
import { layOut, splitUnseen } from './text-layout.js';

/** With «…» around each right-to-left stretch. */
const marked = (pieces, open = '«', close = '»') =>
  pieces
    .map((piece) => {
      if (typeof piece === 'string') return piece;
      const inner = marked(piece.pieces, open, close);
      return piece.dir === 'rtl' ? open + inner + close : inner;
    })
    .join('');

it.each([
  ['plain "text" 1', 'plain "text" 1'],
  ['הזמנה A17 בוטלה.', '«הזמנה A17 בוטלה.»'],
  ['pay to דוד לוי 100 200', 'pay to «דוד לוי» 100 200'],
  ['שרה לוי wants a refund of 19.99.', '«שרה לוי» wants a refund of 19.99.'],
  ['ana@example.com ביקשה החזר.', '«ana@example.com ביקשה החזר.»'],
  ['first\nمرحبا!\nlast', 'first\n«مرحبا!»\nlast'],
  ['["דוד","רות",1]', '["«דוד»","«רות»",1]'],
  ['  "שם": "הזמנה A17.",', '  "«שם»": "«הזמנה A17.»",'],
])('right-to-left text is set apart in %j', (text, expected) => {
  expect(marked(layOut(text))).toBe(expected);
});

it('no character is lost, added or moved', () => {
  const text = fc.string({ unit: fc.constantFrom(...Array.from('aאب1 "\\\n\r[,\u202e\u200c😀')) });
  fc.assert(
    fc.property(text, (given) => {
      expect(marked(layOut(given), '', '')).toBe(given);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

const unseen = (text) => splitUnseen(text).filter((_, i) => i % 2 === 1);

it.each([
  '\u202e',
  '\u2067',
  '\u200f',
  '\u061c',
  '\u200b',
  '\u3164',
  '\u{e0041}',
  '\u{e0100}',
  '\r',
  '\u200c\u200c',
])('what reorders or hides text is found in any script (%#)', (mark) => {
  for (const letter of 'aאب😀') expect(unseen(letter + mark + letter)).toEqual([mark]);
});

it('a joiner is left alone only where it is spelling', () => {
  expect(unseen('می\u200cخواهم 👩\u200d💻 ❤\ufe0f\tand\n')).toEqual([]);
  expect(unseen('ad\u200cmin\ufe0f')).toEqual(['\u200c', '\ufe0f']);
});
