import { TlogError } from './errors.js';
import { quote } from './text.js';

export const TILE_HEIGHT = 8;
export const TILE_WIDTH = 2 ** TILE_HEIGHT;

/** A tile of hashes (C2SP tlog-tiles). A width below 256 makes it partial. */
export interface TileId {
  readonly level: number;
  readonly index: number;
  readonly width: number;
}

/** A tile of hashes, or the entry bundle beneath a level-0 tile. */
export interface TilePath extends Omit<TileId, 'level'> {
  readonly level: number | 'entries';
}

/** How many hashes the given tile holds in a tree of this size: from 0 (no such tile yet) to 256. */
export function tileWidth(treeSize: number, level: number, index: number): number {
  const hashesAtLevel = Math.floor(treeSize / TILE_WIDTH ** level);
  return Math.max(0, Math.min(TILE_WIDTH, hashesAtLevel - index * TILE_WIDTH));
}

/** For example `tile/0/x001/234.p/17`, relative to the log's URL. */
export function formatTilePath({ level, index, width }: TilePath): string {
  const digits = String(index);
  const groups = digits.padStart(Math.ceil(digits.length / 3) * 3, '0').replace(/\d{3}(?=\d)/g, 'x$&/');
  return `tile/${level}/${groups}${width === TILE_WIDTH ? '' : `.p/${width}`}`;
}

const TILE_PATH = /^tile\/(entries|\d{1,2})\/((?:x\d{3}\/){0,5}\d{3})(?:\.p\/([1-9]\d{0,2}))?$/;
const MAX_LEVEL = 63;

export function parseTilePath(path: string): TilePath {
  const [, level, groups, width] = TILE_PATH.exec(path) ?? [];
  if (level !== undefined && groups !== undefined) {
    const tile: TilePath = {
      level: level === 'entries' ? level : Number(level),
      index: Number(groups.replace(/[x/]/g, '')),
      width: width === undefined ? TILE_WIDTH : Number(width),
    };
    const inRange =
      (tile.level === 'entries' || tile.level <= MAX_LEVEL) &&
      Number.isSafeInteger(tile.index) &&
      tile.width <= TILE_WIDTH;
    // Printing it back refuses every second spelling, such as leading zeros.
    if (inRange && formatTilePath(tile) === path) return tile;
  }
  throw new TlogError('malformed_tile', `${quote(path)} is not a tile path like tile/0/x001/234.p/17`);
}
