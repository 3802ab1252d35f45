import fc from 'fast-check';
import { expect } from 'vitest';

export const SEED = 6962;

// What parsers of lines, numbers and base64 tend to get wrong.
const CHARACTERS = '\n\r\t\0 +-=/#.0129aAfxz_—é\uFEFF\u00A0\u2028\uD800'.split('');
const WORDS = ['', '\n\n', '\r\n', '00', '1e3', '0x1', '9007199254740992', '__proto__', 'none'];

const edit = fc.record({
  kind: fc.constantFrom('splice', 'splice', 'splice', 'drop', 'repeat', 'swap', 'cut'),
  at: fc.noBias(fc.nat()),
  length: fc.nat(2),
  splinter: fc.constantFrom(...CHARACTERS, ...WORDS),
});

function applyEdit(text, { kind, at, length, splinter }) {
  const offset = at % (text.length + 1);
  if (kind === 'splice') return text.slice(0, offset) + splinter + text.slice(offset + length);
  if (kind === 'cut') return text.slice(0, offset);
  const lines = text.split('\n');
  const line = at % lines.length;
  const [first, ...rest] = lines.slice(line, line + 2);
  const replacement = { drop: rest, repeat: [first, first, ...rest], swap: [...rest, first] }[kind];
  return lines.toSpliced(line, 2, ...replacement).join('\n');
}

/** Mostly the samples with up to three edits, so that inputs get past a parser's first check; some are noise. */
export function damagedTexts(samples) {
  const damaged = fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 }))
    .map(([sample, edits]) => edits.reduce(applyEdit, sample));
  return fc.oneof({ arbitrary: damaged, weight: 9 }, { arbitrary: fc.string({ unit: 'binary' }), weight: 1 });
}

/** Each input gives a value that passes `check`, or one of the typed errors; and both outcomes must occur. */
export function expectValueOrTypedError(inputs, { parse, codes, check, runs = 3000 }) {
  const seen = new Set();
  const property = fc.property(inputs, (input) => {
    let value;
    try {
      value = parse(input);
    } catch (error) {
      if (!codes.includes(error.code)) throw error;
      seen.add('error');
      return;
    }
    seen.add('value');
    check(value, input);
  });
  fc.assert(property, { seed: SEED, numRuns: runs });
  expect(seen).toEqual(new Set(['error', 'value']));
}
