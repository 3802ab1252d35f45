import { describe, expect, it } from 'vitest';
import { damagedTexts, expectValueOrTypedError } from '../../../test/support/fuzz.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatTilePath, parseTilePath, tileWidth } from './tile-path.js';

const PATHS = {
  'tile/0/000': { level: 0, index: 0, width: 256 },
  'tile/0/999.p/1': { level: 0, index: 999, width: 1 },
  'tile/1/x001/000.p/255': { level: 1, index: 1000, width: 255 },
  'tile/63/x001/x234/067': { level: 63, index: 1_234_067, width: 256 },
  'tile/entries/x009/x007/x199/x254/x740/991.p/24': { level: 'entries', index: 2 ** 53 - 1, width: 24 },
};

describe('a tile path', () => {
  it.each(Object.entries(PATHS))('is spelled %s', (path, tile) => {
    expect(formatTilePath(tile)).toBe(path);
    expect(parseTilePath(path)).toEqual(tile);
  });

  it.each([
    'tile/0/0',
    'tile/0/0000',
    'tile/00/000',
    'tile/64/000',
    'tile/-1/000',
    'tile/data/000',
    'tile/0/x000/001',
    'tile/0/001/002',
    'tile/0/x001',
    'tile/0/000/',
    '/tile/0/000',
    'tile/0/000\n',
    'tile/0/000.p/0',
    'tile/0/000.p/01',
    'tile/0/000.p/256',
    'tile/0/000.p/257',
    'tile/0/../000',
    'tile/0/x009/x007/x199/x254/x740/992',
  ])('is not spelled %j', (path) => {
    expect(() => parseTilePath(path)).toThrow(typedError('malformed_tile'));
  });

  it('prints back as it was read, or is a typed error, however it is damaged', () => {
    expectValueOrTypedError(damagedTexts(Object.keys(PATHS)), {
      parse: parseTilePath,
      codes: ['malformed_tile'],
      check: (tile, path) => expect(formatTilePath(tile)).toBe(path),
    });
  });
});

it('a tile is as wide as the tree has complete hashes for', () => {
  expect([0, 1, 2].map((index) => tileWidth(280, 0, index))).toEqual([256, 24, 0]);
  expect([0, 1, 2, 3, 63].map((level) => tileWidth(70_000, level, 0))).toEqual([256, 256, 1, 0, 0]);
});
