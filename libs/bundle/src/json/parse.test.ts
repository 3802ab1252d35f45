import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BundleError } from '../errors.js';
import { canonicalJson } from './canonical.js';
import { parseStrictJson } from './parse.js';
import { equalJson } from './value.js';

const seeded = { seed: 20261225, numRuns: 2000 };

describe('strict JSON', () => {
  it.each([
    ['9007199254740991', 9007199254740991],
    ['9007199254740992', 9007199254740992n],
    ['-9007199254740993', -9007199254740993n],
    ['18446744073709551615', 2n ** 64n - 1n],
    ['-9223372036854775808', -(2n ** 63n)],
    ['"\\ud83d\\uDE00\\/"', '😀/'],
  ])('reads %s exactly', (text, value) => {
    expect(parseStrictJson(text)).toBe(value);
  });

  it.each([
    ['', 'expected a value, but the text ends'],
    ['\ufeff1', 'byte order mark'],
    ['1.0', 'not a plain integer'],
    ['1E2', 'not a plain integer'],
    ['-0', 'not a plain integer'],
    ['01', 'more text after'],
    ['-', 'expected a number'],
    ['18446744073709551616', 'outside -2^63'],
    ['-9223372036854775809', 'outside -2^63'],
    ['{"a":1,"\\u0061":1}', 'duplicate member "a"'],
    ['{"__proto__":1,"__proto__":1}', 'duplicate member'],
    ['{"":1,"":1}', 'duplicate member'],
    ['{"b":1,"a":1,"b":1}', 'duplicate member "b"'],
    ['{"b":1,"a":1,"c":1,"a":1}', 'duplicate member "a"'],
    ['"\\ud800"', 'lone surrogate'],
    ['"\\x"', 'no valid escape'],
    ['"a\nb"', 'unescaped control character'],
    ['{"abc', 'cut short'],
    ['[1,]', 'expected a value'],
    ['['.repeat(1e6), 'nest more than 127 deep'],
  ])('refuses bad text %#, naming the cause', (text, cause) => {
    expect(() => parseStrictJson(text)).toThrow(cause);
  });

  it('says where the fault is', () => {
    expect(() => parseStrictJson('{\n "a": [1, {"b c":\n  0.5}]}')).toThrow(
      '(line 3, column 3, at a[1]["b c"])',
    );
  });

  it('keeps __proto__ as a member', () => {
    const value = parseStrictJson('{"__proto__":{"admin":true},"constructor":1}');
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(canonicalJson(value)).toBe('{"__proto__":{"admin":true},"constructor":1}');
  });

  it('takes fractions and a depth limit on request', () => {
    expect(parseStrictJson('[1.5,-0,1e2]', { fractions: true })).toEqual([1.5, -0, 100]);
    expect(() => parseStrictJson('1e999', { fractions: true })).toThrow('too large');
    expect(parseStrictJson('[[]]', { maxDepth: 2 })).toEqual([[]]);
    expect(() => parseStrictJson('[[[]]]', { maxDepth: 2 })).toThrow('more than 2 deep');
  });

  it('refuses more values than memory should hold', () => {
    expect(() => parseStrictJson(`[${'0,'.repeat(10e6)}0]`)).toThrow(
      expect.objectContaining({ code: 'too_large' }),
    );
  });
});

describe('fuzzed JSON', () => {
  const name = fc.oneof(
    fc.constantFrom('__proto__', '', '10', '9', 'Aa', 'BB'),
    fc.string({ unit: 'grapheme' }),
  );
  const valueOf = (integer) =>
    fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(null, true, false),
        integer,
        fc.string({ unit: 'binary', maxLength: 20 }),
        fc.array(tie('value'), { maxLength: 4 }),
        fc.array(fc.tuple(name, tie('value')), { maxLength: 4 }).map(Object.fromEntries),
      ),
    })).value;

  it('prints back in one spelling', () => {
    const integer = fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n);
    fc.assert(
      fc.property(valueOf(integer), (value) => {
        const text = canonicalJson(value);
        const parsed = parseStrictJson(text);
        expect(equalJson(parsed, value)).toBe(true);
        expect(canonicalJson(parsed)).toBe(text);
      }),
      seeded,
    );
  });

  it('agrees with JSON.parse on damaged text, or gives a typed error', () => {
    const edit = fc.tuple(
      fc.nat(),
      fc.nat(2),
      fc.constantFrom('', ...'{}[]",:\\-+.eEu019 \t\n\0\ud800'.split('')),
    );
    const rounded = (_, value) => (typeof value === 'bigint' ? Number(value) : value);
    fc.assert(
      fc.property(
        valueOf(fc.maxSafeInteger()),
        fc.nat(2),
        fc.array(edit, { maxLength: 2 }),
        (value, indent, edits) => {
          let text = JSON.stringify(value, null, indent);
          for (const [at, cut, put] of edits)
            text = text.slice(0, at % (text.length + 1)) + put + text.slice((at % (text.length + 1)) + cut);
          let parsed;
          try {
            parsed = parseStrictJson(text, { fractions: true });
          } catch (error) {
            expect(error).toBeInstanceOf(BundleError);
            if (!/duplicate|surrogate|too large|outside/.test(error.message))
              expect(() => JSON.parse(text)).toThrow(SyntaxError);
            return;
          }
          expect(JSON.stringify(parsed, rounded)).toBe(JSON.stringify(JSON.parse(text)));
        },
      ),
      { ...seeded, numRuns: 6000 },
    );
  });
});

describe('canonical JSON', () => {
  const cyclic = {};
  cyclic.self = cyclic;

  it.each([
    [0.5],
    [NaN],
    [2 ** 53],
    [2n ** 64n],
    ['\ud800'],
    [{ '\n': 1 }],
    [[undefined]],
    [new Date(0)],
    [cyclic],
  ])('refuses value %#, which would not read back', (value) => {
    expect(() => canonicalJson(value)).toThrow(BundleError);
  });
});

it("canonical JSON takes another realm's plain objects, but no instance of a class", () => {
  expect(canonicalJson(runInNewContext('({ b: [{}], a: 1 })'))).toBe('{"a":1,"b":[{}]}');
  for (const source of ['new Date()', 'new (class Object {})()', 'Object.create(Object.create(null))'])
    expect(() => canonicalJson(runInNewContext(source))).toThrow('an instance of a class');
});
