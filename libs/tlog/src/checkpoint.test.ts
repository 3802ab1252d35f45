import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatCheckpoint, parseCheckpoint } from './checkpoint.js';

const hash = new Uint8Array(32).fill(251);
const HASH = Buffer.from(hash).toString('base64');

describe('the text of a checkpoint', () => {
  it.each([0, 2 ** 32, 2 ** 53 - 1])('is origin, size %d and tree hash', (size) => {
    expect(parseCheckpoint(`a log\n${size}\n${HASH}\n`)).toEqual({ origin: 'a log', size, hash });
  });

  it("keeps another log's extension lines", () => {
    expect(parseCheckpoint(`a\n1\n${HASH}\none\ntwo\n`).extensions).toEqual(['one', 'two']);
  });

  it.each(['', '01', '-1', '+1', '1.0', '1e3', '0x10', ' 1', '１', '9007199254740992'])(
    'has no size %j',
    (size) => {
      expect(() => parseCheckpoint(`a\n${size}\n${HASH}\n`)).toThrow(
        typedError('malformed_checkpoint', 'size'),
      );
    },
  );

  it.each([
    ['no origin', `\n1\n${HASH}\n`, 'origin'],
    ['no tree hash', 'a\n1\n', 'tree hash'],
    ['a short tree hash', `a\n1\n${HASH.slice(4)}\n`, 'tree hash'],
    ['an unpadded tree hash', `a\n1\n${HASH.slice(0, -1)}\n`, 'tree hash'],
    ['an empty extension line', `a\n1\n${HASH}\n\n`, 'empty line'],
    ['no last line end', `a\n1\n${HASH}`, 'line end'],
  ])('is refused with %s', (_name, text, cause) => {
    expect(() => parseCheckpoint(text)).toThrow(typedError('malformed_checkpoint', cause));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts([`a\n0\n${HASH}\n`, `log.example/b\n4294967296\n${HASH}\nmore\n`]), {
      parse: parseCheckpoint,
      codes: ['malformed_checkpoint'],
      check: (checkpoint, text) => expect(formatCheckpoint(checkpoint)).toBe(text),
    });
  });
});
