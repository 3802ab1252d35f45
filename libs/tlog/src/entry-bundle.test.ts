import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatEntryBundle, parseEntryBundle } from './entry-bundle.js';

describe('an entry bundle', () => {
  it('puts each leaf behind its length, big-endian', () => {
    const leaves = [Uint8Array.of(7), Uint8Array.of(), new Uint8Array(258).fill(9)];
    const bundle = formatEntryBundle(leaves);
    expect([...bundle]).toEqual([0, 1, 7, 0, 0, 1, 2, ...leaves[2]]);
    expect(parseEntryBundle(bundle, 3)).toEqual(leaves);
  });

  it('holds a leaf of 65,535 bytes and no longer one', () => {
    expect(parseEntryBundle(formatEntryBundle([new Uint8Array(65_535)]), 1)[0]).toHaveLength(65_535);
    expect(() => formatEntryBundle([new Uint8Array(65_536)])).toThrow(typedError('out_of_range'));
  });

  it.each([
    ['too few leaves', [0, 1, 7]],
    ['too many leaves', [0, 0, 0, 0, 0, 0]],
    ['a leaf cut short', [0, 0, 0, 2, 7]],
    ['half a length', [0, 1, 7, 0]],
    ['a byte left over', [0, 0, 0, 0, 0]],
  ])('is refused with %s', (_name, bytes) => {
    expect(() => parseEntryBundle(Uint8Array.from(bytes), 2)).toThrow(typedError('malformed_tile'));
  });

  it('prints back as it was read, or is a typed error, whatever its bytes', () => {
    const bytes = fc.array(fc.constantFrom(0, 0, 0, 1, 2, 255), { maxLength: 10 });
    expectValueOrTypedError(fc.tuple(bytes, fc.nat(4)), {
      parse: ([bundle, width]) => parseEntryBundle(Uint8Array.from(bundle), width),
      codes: ['malformed_tile'],
      check: (leaves, input) => expect([[...formatEntryBundle(leaves)], leaves.length]).toEqual(input),
    });
  });
});
