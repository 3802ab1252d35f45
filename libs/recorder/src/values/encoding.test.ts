import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { runInNewContext, runInThisContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { canonicalJson, inspectBundle, memoryFiles, parseStrictJson } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { corrupt } from '../faults/corrupt.js';
import { MAX_VALUE_DEPTH } from './encode.js';
import { decodeValue } from './decode.js';
import { encodeText, encodeValue } from './encode.js';

const stored = (value) => canonicalJson(encodeValue(value));
const readBack = (value) => decodeValue(parseStrictJson(stored(value)));
const expectForAll = (arbitrary, check) =>
  fc.assert(fc.property(arbitrary, check), { seed: SEED, numRuns: 1500 });

const TAGS = 'undefined number bigint string bytes buffer date map set object text: later'.split(' ');
const text = fc.oneof(
  fc.string({ unit: fc.constantFrom('a', '"', '\\', '\0', '\n', 'é', '\ud83d', '\ude00'), maxLength: 4 }),
  fc.constantFrom(
    '__proto__',
    'constructor',
    'toJSON',
    '0.5',
    'NaN',
    'AA==',
    ...TAGS.map((tag) => `$holdfast:${tag}`),
  ),
);
const nearLimit = fc
  .tuple(fc.constantFrom(0n, 2n ** 53n, -(2n ** 53n), -(2n ** 63n), 2n ** 64n), fc.bigInt(-2n, 2n))
  .map(([limit, offset]) => limit + offset);
const { recordable } = fc.letrec((tie) => {
  const items = fc.array(tie('recordable'), { maxLength: 3 });
  return {
    recordable: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(text, fc.constantFrom(null, undefined, true, false, -0), fc.double(), fc.integer(), nearLimit),
      fc.oneof(nearLimit.map(Number), fc.bigInt(), fc.date({ noInvalidDate: true })),
      fc.oneof(
        fc.uint8Array(),
        fc.uint8Array().map((bytes) => Buffer.from(bytes).subarray(1)),
      ),
      items,
      items.map((list) => new Set(list)),
      fc
        .array(fc.tuple(tie('recordable'), tie('recordable')), { maxLength: 2 })
        .map((pairs) => new Map(pairs)),
      fc.array(fc.tuple(text, tie('recordable')), { maxLength: 3 }).map(Object.fromEntries),
    ),
  };
});

describe('a value', () => {
  it('comes back equal from its stored text', () => {
    expectForAll(recordable, (value) => isDeepStrictEqual(readBack(value), value));
  });

  it('is never confused with the plain data that spells its encoding', () => {
    expectForAll(recordable, (value) => {
      const lookalike = encodeValue(value);
      expect(isDeepStrictEqual(readBack(lookalike), lookalike)).toBe(true);
      expect(stored(lookalike) === stored(value)).toBe(isDeepStrictEqual(lookalike, value));
    });
  });

  it('of any kind comes back equal, or is refused', () => {
    const kinds = ['BigInt', 'BoxedValues', 'Map', 'Set', 'SparseArray', 'TypedArray', 'UnicodeString'];
    const outcomes = new Set();
    const anything = fc.anything({
      maxDepth: 2,
      maxKeys: 3,
      ...Object.fromEntries(kinds.map((kind) => [`with${kind}`, true])),
    });
    expectForAll(anything, (value) => {
      try {
        outcomes.add(isDeepStrictEqual(readBack(value), value));
      } catch (error) {
        outcomes.add(error.code);
      }
    });
    expect(outcomes).toEqual(new Set([true, 'unrecordable_value']));
  });

  it('that the format can hold is stored as it is', () => {
    const plain = '{"":[1,-2,18446744073709551615,null,true,"é\\n"],"$holdfast:number":"1.5","__proto__":{}}';
    expect(stored(parseStrictJson(plain))).toBe(plain);
  });

  it('has the spelling that the manual gives', () => {
    const manual = readFileSync(new URL('../../../../docs/reference/values.md', import.meta.url), 'utf8');
    const rows = [...manual.split('## Descriptions')[0].matchAll(/^\|[^|]+\| `(.+?)` +\| `(.+?)` +\|$/gm)];
    expect(rows).toHaveLength(14);
    for (const [, source, spelling] of rows) expect(stored(runInThisContext(`(${source})`))).toBe(spelling);
  });

  it('is stored the same in whatever order its members were made', () => {
    expect(stored({ b: 1, '\n': 2 })).toBe(stored({ '\n': 2, b: 1 }));
  });

  it('from another context, or with no prototype, comes back as an ordinary one', () => {
    const foreign = runInNewContext(
      '[{ a: new Date(0) }, new Map([[1, new Uint8Array(1)]]), Object.create(null)]',
    );
    expect(readBack(foreign)).toStrictEqual([{ a: new Date(0) }, new Map([[1, new Uint8Array(1)]]), {}]);
    expect(readBack(new Date(NaN)).getTime()).toBeNaN();
  });

  it('still decodes after a fault has corrupted it', () => {
    expectForAll(fc.tuple(recordable, fc.bigInt(0n, 2n ** 64n - 1n)), ([value, mask]) => {
      expect(() => stored(decodeValue(corrupt(encodeValue(value), mask)))).not.toThrow();
    });
  });

  it.each([{ '$holdfast:number': '0/7' }, { '$holdfast:later': 1 }, { '$holdfast:map': [1] }])(
    'with a tag that cannot be read, %j, decodes as plain data',
    (json) => expect(decodeValue(json)).toEqual(json),
  );
});

describe('a refusal', () => {
  const cycle = { items: [] };
  cycle.items.push(cycle);
  const doubled = (leaf, times) => (times === 0 ? leaf : doubled([leaf, leaf], times - 1));

  it.each(
    [
      [{ rows: [{ done() {} }] }, 'output.rows[0].done is a function'],
      [{ 'a b': Symbol() }, 'output["a b"] is a symbol'],
      [{ [Symbol()]: 1 }, 'has a symbol as a key'],
      [cycle, 'output.items[0] refers back'],
      [{ link: new URL('https://example.com') }, 'output.link is an instance of "URL"'],
      [new Error('no'), 'instance of "Error"'],
      [new Float32Array(1), 'instance of "Float32Array"'],
      [new (class Rows extends Array {})(), 'instance of "Rows"'],
      [Object.assign(new Map(), { total: 1 }), 'instance of "Map"'],
      [Object.assign(Buffer.alloc(1), { type: 'image/png' }), 'bytes with named members'],
      [/a/.exec('a'), 'holes or named members'],
      [Object.assign([], { 1: 'a', name: 'b' }), 'holes or named members'],
      [doubled(0, 60), 'output has more than 4000000 parts'],
      [doubled('x'.repeat(2 ** 20), 20), 'output has more than 268435456 characters'],
    ].map(([value, words]) => [words, () => value]),
  )('says: %s', (words, value) => {
    expect(() => encodeValue(value(), 'output')).toThrow(typedError('unrecordable_value', words));
  });

  it.each([
    ['arrays', (inner) => [inner], 1, MAX_VALUE_DEPTH],
    ['arrays around a float', (inner) => [inner], 0.5, MAX_VALUE_DEPTH - 1],
    ['sets', (inner) => new Set([inner]), 1, 61],
    ['maps', (inner) => new Map([[0, inner]]), 1, 41],
    ['objects with awkward names', (inner) => ({ '\n': inner }), 1, 41],
  ])('of nested %s comes only past what a bundle holds', async (_, wrap, leaf, levels) => {
    const deepest = Array.from({ length: levels }).reduce(wrap, leaf);
    const json = encodeValue(deepest);
    const { files } = buildBundle({ steps: [{ calls: [{ tool: 'echo', args: json, output: json }] }] });
    expect((await inspectBundle(memoryFiles(files))).intact).toBe(true);
    expect(() => encodeValue(wrap(deepest))).toThrow(
      typedError('unrecordable_value', 'nests more than 123 deep'),
    );
  });
});

it('text stays a string, from which the original can be read', () => {
  const prefix = '$holdfast:text:';
  expectForAll(fc.tuple(text, text), (parts) => {
    const encoded = encodeText(parts.join(''));
    expect(encoded.isWellFormed()).toBe(true);
    expect(encoded.startsWith(prefix) ? JSON.parse(encoded.slice(prefix.length)) : encoded).toBe(
      parts.join(''),
    );
  });
  expect(encodeText('a "thought"\n')).toBe('a "thought"\n');
});
