import fc from 'fast-check';
import { expect, it } from 'vitest';
import { rowsOf, visible } from './terminal.js';
import { TextFormat } from './text.js';

const block = (text, width = 40) => [...rowsOf({ depth: 2, spans: [{ text }], block: true }, width)];

it.each(['Grüße, 世界', '👨‍👩‍👧 ❤️‍🔥 👍🏽 🇩🇪', '🏴󠁧󠁢󠁳󠁣󠁴󠁿', 'می\u200cخواهم', 'क्\u200dष'])('%s stays as it is', (text) => {
  expect(visible(text)).toBe(text);
});

it('what could drive a terminal, or hide or reorder text, is escaped', () => {
  expect(visible('\x1b[2J\r\x9b\u202e\u2069\u2028a\u200db\ud800\u{e0041}')).toBe(
    '\\u001b[2J\\u000d\\u009b\\u202e\\u2069\\u2028a\\u200db\\ud800\\udb40\\udc41',
  );
});

it('right-to-left text is isolated in each row', () => {
  const rows = block('שלום עולם '.repeat(8));
  expect(rows.length).toBeGreaterThan(1);
  for (const row of rows) expect(row).toMatch(/^ {4}[|:] \u2068[א-ת ]+\u2069\u200e\n$/);
});

it('a wide character counts twice', () => {
  expect(block('世'.repeat(20))).toEqual([`    | ${'世'.repeat(17)}\n`, `    : ${'世'.repeat(3)}\n`]);
});

it('rows fit the width, keep their margin and lose nothing, at any depth', () => {
  const text = fc.stringMatching(/^[a-z \x1b\r]*z$/, { size: 'large' });
  fc.assert(
    fc.property(text, fc.nat(130), fc.integer({ min: 40, max: 120 }), (text, depth, width) => {
      const rows = [...rowsOf({ depth, spans: [{ text }], block: true }, width)];
      expect(rows.filter((row) => row.length > width + 1 || !/^ *[|:] /.test(row))).toEqual([]);
      expect(rows.map((row) => row.replace(/^ *[|:] |\n$/g, '')).join('')).toBe(visible(text));
    }),
    { seed: 20261231, numRuns: 500 },
  );
});

it('a value that is cut short says how to see the rest', () => {
  const thought = { state: 'shown', value: 'one\ntwo\nthree\nfour' };
  const items = [{ kind: 'step', step: 0, role: 'user', thought }];
  const reading = { headline: 'OK', notes: [], verdict: { ok: true }, selection: { items } };
  const text = (maxRows) => [...new TextFormat({ width: 80, maxRows }).run(reading)].join('');
  expect(text(3)).toMatch(/\| two\n {4}<it goes on: --full shows all>\n$/);
  expect(text(5)).toMatch(/\| four\n$/);
});

it('a quote is never parted from its text', () => {
  for (let n = 0; n < 400; n++) {
    const [lead, length] = ['-'.repeat(n % 2 ? 8 : 74), 1 + (n >> 1)];
    const text = 'a word '.repeat(30).slice(0, length);
    const rows = [...rowsOf({ depth: 1, spans: [lead, '"', { text }, '"'] }, 80)];
    expect(rows.filter((row) => row.length > 81 || /^ *: "\n|-"\n/.test(row))).toEqual([]);
    expect(rows.join('').replace(/\n *: /g, '')).toBe(`  ${lead}"${text}"\n`);
  }
});
