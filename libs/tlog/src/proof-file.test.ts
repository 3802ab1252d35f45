import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatProofFile, parseProofFile } from './proof-file.js';

const HEADER = 'c2sp.org/tlog-proof@v1\n';
const HASH = `${'A'.repeat(43)}=\n`;
const checkpoint = `a\n2\n${HASH}\n— a AAAAAAE=\n`;
const FULL = `${HEADER}extra AQI=\nindex 1\n${HASH}\n${checkpoint}`;
const BARE = `${HEADER}index 0\n\n${checkpoint}`;

describe('a tlog-proof', () => {
  it.each([
    [FULL, { extra: Uint8Array.of(1, 2), index: 1, inclusion: [new Uint8Array(32)], checkpoint }],
    [BARE, { index: 0, inclusion: [], checkpoint }],
  ])('is laid out as the specification says (%#)', (text, proof) => {
    expect(formatProofFile(proof)).toBe(text);
    expect(parseProofFile(text)).toEqual(proof);
  });

  it.each([
    ['another version', FULL.replace('@v1', '@v2'), 'first line'],
    ['loose base64', FULL.replace('AQI=', 'AQI'), 'extra line'],
    ['a leading zero', FULL.replace('index 1', 'index 01'), 'index'],
    ['no index', FULL.replace('index 1\n', ''), 'index'],
    ['a short hash', FULL.replace('AAAA', ''), 'hash 1'],
    ['64 hashes', FULL.replace(HASH, HASH.repeat(64)), 'more than 63'],
    ['no checkpoint', `${HEADER}index 0\n`, 'no checkpoint'],
  ])('is refused with %s', (_name, text, cause) => {
    expect(() => parseProofFile(text)).toThrow(typedError('malformed_proof', cause));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([FULL, BARE]), {
      parse: parseProofFile,
      codes: ['malformed_proof'],
      check: (proof, text) => expect(formatProofFile(proof)).toBe(text),
    });
  });
});
