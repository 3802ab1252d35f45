import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatAddCheckpoint, parseAddCheckpoint, witnessedCheckpointPath } from './witness-protocol.js';

const ZERO = `${'A'.repeat(43)}=\n`;
const checkpoint = `log.example\n7\n${ZERO}\n— log.example AAAAAAAA\n`;

describe('an add-checkpoint request', () => {
  it.each([0, 1, 63])('is the old size, %d hashes, an empty line and the checkpoint', (count) => {
    const request = { oldSize: 2 ** 53 - 1, consistency: Array(count).fill(new Uint8Array(32)), checkpoint };
    const body = `old 9007199254740991\n${ZERO.repeat(count)}\n${checkpoint}`;
    expect(formatAddCheckpoint(request)).toBe(body);
    expect(parseAddCheckpoint(body)).toEqual(request);
  });

  it.each([
    ['', 'first line'],
    ['old', 'first line'],
    ['old 01', 'first line'],
    ['old -1', 'first line'],
    ['old  1', 'first line'],
    ['old 1\r', 'first line'],
    ['old 9007199254740992', 'first line'],
    ['old 1\nAAAA', 'not 32 bytes'],
    [`old 1\n${ZERO.repeat(64).trim()}`, 'more than 63'],
  ])('is refused with head %#', (head, cause) => {
    expect(() => parseAddCheckpoint(`${head}\n\n${checkpoint}`)).toThrow(
      typedError('malformed_proof', cause),
    );
  });

  it('has one spelling, however it is damaged', () => {
    expectValueOrTypedError(
      damagedTexts([`old 0\n\n${checkpoint}`, `old 30\n${ZERO}${ZERO}\n${checkpoint}`]),
      {
        parse: parseAddCheckpoint,
        codes: ['malformed_proof'],
        check: (request, body) => expect(formatAddCheckpoint(request)).toBe(body),
      },
    );
  });
});

it("a witness shows a log's checkpoint under the SHA-256 of its origin", () => {
  expect(witnessedCheckpointPath('abc')).toBe(
    'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad/checkpoint',
  );
});
