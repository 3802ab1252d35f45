import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SEED } from '../../../test/support/fuzz.js';
import { describeShared, sharedPath } from '../../../test/support/shared.js';
import { compileGlob } from './glob.js';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });

describeShared("the reference's vectors", () => {
  it('hold for every pattern and name', () => {
    const vectors = JSON.parse(readFileSync(sharedPath('bundles/vectors.json'), 'utf8')).policy_glob;
    const ours = vectors.map((each) => ({
      ...each,
      match: compileGlob(each.pattern)(each.name.toLowerCase()),
    }));
    expect(ours).toHaveLength(42);
    expect(ours).toEqual(vectors);
  });
});

it('agrees with a regular expression, also when one matcher is used again', () => {
  const parts = { '**': '[^]*', '*': '[^.]*', '.': '\\.' };
  const names = fc.array(textOf('a', 'b', '.', '😀'), { minLength: 20, maxLength: 20 });
  const property = fc.property(textOf('a', 'b', '.', '😀', '*', '**'), names, (pattern, tried) => {
    const expression = new RegExp(`^${pattern.replace(/\*\*|[*.]/g, (part) => parts[part])}$`, 'u');
    expect(tried.map(compileGlob(pattern))).toEqual(tried.map((name) => expression.test(name)));
  });
  fc.assert(property, { seed: SEED, numRuns: 2000 });
});

it.each(['*a', '**a'])('reads each character once, where %s repeated would make others backtrack', (part) => {
  const text = 'a'.repeat(100_000);
  let reads = 0;
  const name = {
    length: text.length,
    startsWith: () => true,
    charCodeAt: (at) => (reads++, text.charCodeAt(at)),
  };
  expect(compileGlob(`${part.repeat(30)}b`)(name)).toBe(false);
  expect(reads).toBe(text.length);
  expect(compileGlob(`${part.repeat(30)}b`)(`${text}b`)).toBe(true);
});
