import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { canonicalJson, skipped } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { Capturer } from '../capture.js';
import { decodeValue, isExact } from './decode.js';
import { checkSecrets, SECRET_MARKER as MARKER, Secrets } from './secrets.js';

const SECRET = 'sk/a+b "c"\\é<%😀';
const capturer = new Capturer(undefined, [`${SECRET}\r\n`, 'other-key']);
const output = { part: 'output', tool: 'pay' };
const expectForAll = (arbitrary, check) =>
  fc.assert(fc.property(arbitrary, check), { seed: SEED, numRuns: 2000 });

const inJson = (text) => JSON.stringify(text).slice(1, -1);
const asciiOnly = (text) =>
  text.replace(/[^ -;=-~]/g, (half) => `\\u${half.charCodeAt(0).toString(16).padStart(4, '0')}`);

describe('a secret', () => {
  it.each([
    SECRET,
    inJson(SECRET),
    inJson(inJson(SECRET)),
    asciiOnly(inJson(SECRET)).replaceAll('/', '\\/'),
    encodeURI(SECRET),
    encodeURIComponent(SECRET),
    encodeURIComponent(SECRET).toLowerCase(),
    encodeURIComponent(encodeURIComponent(SECRET)),
    new URLSearchParams({ '': SECRET }).toString().slice(1),
  ])('is replaced when it is spelled %s', (spelling) => {
    expect(capturer.name(`a ${spelling} b`)).toBe(`a ${MARKER} b`);
  });

  it('is replaced wherever a value can hold it', () => {
    const holding = (text) => ({
      [text]: [`Bearer ${text}`, `\ud83d${text}`, new Map([[text, text]]), new Set([text])],
      bytes: [Buffer.from(`\xff${text}`), new TextEncoder().encode(text), { [`\n${text}`]: 1 }],
    });
    expect(decodeValue(capturer.encode(holding(SECRET), output))).toEqual(holding(MARKER));
    expect(decodeValue(capturer.describe(holding(SECRET), output))).toEqual(holding(MARKER));
    expect(capturer.text(SECRET, { part: 'thought' })).toBe(MARKER);
    for (const value of [SECRET, Buffer.from(SECRET), { [SECRET]: 1 }])
      expect(isExact(capturer.describe(value, output))).toBe(false);
  });

  it('is replaced in an error, its causes and its data', () => {
    const failure = (text) =>
      Object.assign(new AggregateError([new Error(text)], text, { cause: text }), {
        code: text,
        url: new URL(`https://example.com/?key=${encodeURIComponent(text)}`),
      });
    expect(capturer.describeThrown(failure(SECRET), 'pay')).toEqual(
      new Capturer().describeThrown(failure(MARKER), 'pay'),
    );
  });

  it('is not quoted in a refusal', () => {
    expect(() => capturer.encode({ 'other-key': () => {} }, output)).toThrow(
      `output.${MARKER} is a function`,
    );
  });

  it('that overlaps another leaves nothing of either', () => {
    expect(new Secrets(['abcd', 'cdef', 'bc']).replace('<abcdef>')).toBe(`<${MARKER}>`);
    expect(new Secrets(['abab']).replace('<ababab>')).toBe(`<${MARKER}>`);
  });

  it('in keys that then collide loses no member, whatever their order', () => {
    const pairs = [SECRET, MARKER, 'other-key'].map((key, i) => [key, i]);
    const expected = { [MARKER]: 1, [`${MARKER}#2`]: 2, [`${MARKER}#3`]: 0 };
    for (const list of [pairs, pairs.toReversed()]) {
      expect(capturer.encode(Object.fromEntries(list), output)).toEqual(expected);
      expect(Object.fromEntries(decodeValue(capturer.encode(new Map(list), output)))).toEqual(expected);
    }
  });

  const words = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 12 });

  it('is left nowhere but inside a marker, and a second pass changes nothing', () => {
    const word = words('a', '_', 'secret', 't_', '%', '\\', MARKER);
    const secrets = fc.array(
      word.map((text) => text.slice(0, 3)),
      { minLength: 1, maxLength: 3 },
    );
    expectForAll(fc.tuple(secrets, word), ([list, text]) => {
      const once = new Secrets(list).replace(text);
      expect(new Secrets(list).replace(once)).toBe(once);
      for (const rest of once.split(MARKER)) for (const secret of list) expect(rest).not.toContain(secret);
    });
  });

  it('is replaced in a text that arrives in pieces, wherever it is cut', () => {
    const secrets = new Secrets(['ab/a', 'a/é']);
    const texts = words('a', 'b', '/', '%2F', '\\/', 'é', 'ab/a', '%C3%A9');
    expectForAll(fc.tuple(texts, fc.array(fc.nat(4))), ([text, lengths]) => {
      const filter = secrets.pieces();
      let at = 0;
      const written = [...lengths, text.length].map((length) => filter.push(text.slice(at, (at += length))));
      expect(written.join('') + filter.end()).toBe(secrets.replace(text));
    });
    expect(secrets.pieces().push('data: 1\n\nab')).toBe('data: 1\n\n');
  });
});

it.each([
  ['hunter2', '`secrets` must be a list of strings'],
  [['hunter2', undefined], 'secrets[1] is undefined; set the variable'],
  [[' \n'], 'secrets[0] is empty'],
  [[Buffer.from('hunter2')], 'secrets[0] must be a string'],
])('the secrets %j are refused, and not quoted', (secrets, words) => {
  expect(() => checkSecrets(secrets)).toThrow(typedError('invalid_option', words));
  expect(() => checkSecrets(secrets)).not.toThrow('hunter2');
});

describe('the redaction hook', () => {
  it('sees each text in an error', () => {
    const masking = new Capturer((text, { part }) => (part === 'error' ? text.replaceAll(/\d/g, '*') : text));
    const thrown = Object.assign(new Error('card 41', { cause: new Error('pin 7') }), { seen: ['cvc 9'] });
    expect(canonicalJson(masking.describeThrown(thrown, 'pay')).match(/\w+ \S+?"/g)).toEqual([
      'pin *"',
      'cvc *"',
      'card **"',
    ]);
  });

  it.each([
    () => {
      throw new Error('no');
    },
    async () => 'late',
  ])('that fails lets nothing through, and fails no call', (hook) => {
    expect(new Capturer(hook).describe('card 41', output)).toEqual(skipped('redaction'));
    expect(new Capturer(hook).describeThrown('card 41', 'pay')).toEqual(skipped('redaction'));
  });
});
