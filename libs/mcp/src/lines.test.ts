import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEED } from '../../../test/support/fuzz.js';
import { readLines } from './lines.js';

const LIMIT = 6;

test('lines are the same however they are cut into chunks, and a long one costs only itself', async () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '\r', '\n') }));
  const property = fc.asyncProperty(chunks, async (texts) => {
    const lines = [];
    for await (const line of readLines(Readable.from(texts.map((text) => Buffer.from(text))), LIMIT))
      lines.push(line && String(line));
    const expected = texts.join('').match(/[^\n]*\n|[^\n]+/g) ?? [];
    expect(lines).toEqual(expected.map((line) => (line.length > LIMIT ? null : line.replace(/\n?$/, '\n'))));
  });
  await fc.assert(property, { seed: SEED, numRuns: 500 });
});
