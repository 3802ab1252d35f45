import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { utf8 } from './bytes.js';
import {
  formatVerifierKey,
  generateSignerKey,
  KeyType,
  parseSignerKey,
  parseVerifierKey,
  verifySignature,
} from './keys.js';

/** A key's text by the formula in signed-note. A private key holds its seed where a vkey holds the public key. */
function keyText(name, type, publicKey, material = publicKey) {
  const id = createHash('sha256')
    .update(`${name}\n`)
    .update(Buffer.of(type, ...publicKey))
    .digest('hex');
  return `${name}+${id.slice(0, 8)}+${Buffer.of(type, ...material).toString('base64')}`;
}

// RFC 8032 §7.1, test 1.
const SEED = Buffer.from('9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60', 'hex');
const PUBLIC_KEY = Buffer.from('d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a', 'hex');
const VKEY = keyText('log.example/a', 1, PUBLIC_KEY);
const PRIVATE = `PRIVATE+KEY+${keyText('log.example/a', 1, PUBLIC_KEY, SEED)}`;

describe('a verifier key', () => {
  it('reads the example in signed-note, which has its ID in lowercase', () => {
    const example = 'example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k';
    expect(parseVerifierKey(example)).toMatchObject({ name: 'example.com/foo', id: '530d903a', type: 1 });
    expect(formatVerifierKey(parseVerifierKey(example.replace('530d903a', '530D903A')))).toBe(example);
  });

  it.each([
    ['another name', VKEY.replace('/a', '/b'), 'key ID does not fit'],
    ['a space in its name', keyText('a b', 1, PUBLIC_KEY), '<name>+'],
    ['no name', keyText('', 1, PUBLIC_KEY), '<name>+'],
    ['an unknown type', keyText('a', 2, PUBLIC_KEY), 'type 0x02 is not supported'],
    ['a short key', keyText('a', 1, PUBLIC_KEY.subarray(1)), 'not a sound public key'],
    ['a key of small order', keyText('a', 1, Buffer.alloc(32)), 'not a sound public key'],
    ['a private key in its place', PRIVATE, 'this is a private key'],
  ])('is refused with %s', (_name, text, cause) => {
    expect(() => parseVerifierKey(text)).toThrow(typedError('malformed_key', cause));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([VKEY, keyText('wé', 4, PUBLIC_KEY)]), {
      parse: parseVerifierKey,
      codes: ['malformed_key'],
      check: (key, text) =>
        expect(formatVerifierKey(key)).toBe(text.replace(/\+\w{8}\+/, (id) => id.toLowerCase())),
      runs: 1000,
    });
  });
});

describe('a private key', () => {
  it('gives its verifier key, also from a file with a byte order mark and CRLF', () => {
    expect(formatVerifierKey(parseSignerKey(`\uFEFF${PRIVATE}\r\n`))).toBe(VKEY);
  });

  it.each([KeyType.ed25519, KeyType.ed25519Cosignature])('of type %d is new each time, and signs', (type) => {
    const [key, other] = [1, 2].map(() => parseSignerKey(generateSignerKey('a', type)));
    const signature = key.sign(utf8('text'));
    expect(formatVerifierKey(key)).toBe(keyText('a', type, key.publicKey));
    expect(verifySignature(parseVerifierKey(formatVerifierKey(key)), utf8('text'), signature)).toBe(true);
    expect(verifySignature(other, utf8('text'), signature)).toBe(false);
  });

  it.each(['', 'a b', 'a+b', 'a\n', 'a\u00A0', 'a\x7F', 'a\uFEFF', 'a\u202E'])(
    'cannot be named %j',
    (name) => {
      expect(() => generateSignerKey(name)).toThrow(typedError('malformed_key', 'key name'));
    },
  );

  it('is the same key or a typed error that shows no secret, however it is damaged', () => {
    const secret = PRIVATE.slice(-30, -20);
    expectValueOrTypedError(damagedTexts([PRIVATE]), {
      parse(text) {
        try {
          return parseSignerKey(text);
        } catch (error) {
          expect(error.message).not.toContain(secret);
          throw error;
        }
      },
      codes: ['malformed_key'],
      check: (key) => expect(formatVerifierKey(key)).toBe(VKEY),
      runs: 1000,
    });
  });
});
