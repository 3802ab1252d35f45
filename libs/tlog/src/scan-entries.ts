import { equalBytes } from './bytes.js';
import { TlogError } from './errors.js';
import { leafHash } from './hash.js';
import { leavesOf, readTileFile, type LogFiles } from './log-files.js';
import { isCount } from './spans.js';
import { formatTilePath, TILE_WIDTH, tileWidth, type TileId } from './tile-path.js';
import { Tile } from './tile.js';
import { BadTileError, type TiledTree } from './tiled-tree.js';

const BUNDLES_IN_FLIGHT = 8;

export interface ScanOptions {
  /** The first entry wanted. Default 0. */
  readonly start?: number;
  /** Just past the last entry wanted. Default: the tree's size. */
  readonly end?: number;
  /** Also demands that the level-0 tiles be served and true. It doubles the requests, and costs no hashing. */
  readonly checkTiles?: boolean;
}

/** An entry bundle that is proved to be in the tree. It is whole, so it may reach outside the range asked for. */
export interface ScannedBundle {
  /** Of the level-0 tile. The bundle's own path is `{ ...id, level: 'entries' }`. */
  readonly id: TileId;
  /** The index of `leaves[0]`. */
  readonly firstIndex: number;
  /** As tlog-tiles serves them. */
  readonly bytes: Uint8Array;
  /** Views into `bytes`. */
  readonly leaves: readonly Uint8Array[];
  readonly tile: Tile;
}

/** A `bad_tile` that can be laid to one entry. */
export class BadEntryError extends TlogError {
  constructor(
    readonly index: number,
    /** As it was served. */
    readonly leaf: Uint8Array,
    bundlePath: string,
  ) {
    super('bad_tile', `entry ${index}, in ${bundlePath}, does not hash into the checkpoint's tree`);
  }
}

/**
 * The entry bundles that cover a range, in order, read a few ahead. Each leaf and node is hashed once.
 * Throws `BadEntryError`, `BadTileError`, `missing_tile`, `malformed_tile`, or whatever `files` throws.
 */
export async function* scanEntries(
  files: LogFiles,
  tree: TiledTree,
  { start = 0, end = tree.size, checkTiles = false }: ScanOptions = {},
): AsyncGenerator<ScannedBundle> {
  if (!isCount(start) || !isCount(end) || start > end || end > tree.size) {
    throw new TlogError('out_of_range', `a tree of size ${tree.size} has no entries ${start} to ${end}`);
  }
  const stop = start === end ? 0 : Math.ceil(end / TILE_WIDTH);
  const inFlight: Promise<ScannedBundle>[] = [];
  for (let index = Math.floor(start / TILE_WIDTH); index < stop || inFlight.length > 0;) {
    while (index < stop && inFlight.length < BUNDLES_IN_FLIGHT) {
      const bundle = readBundle(files, tree, index++, checkTiles);
      // A failure is reported in its turn, or never if the scan ends first.
      bundle.catch(() => {});
      inFlight.push(bundle);
    }
    yield await inFlight.shift()!;
  }
}

async function readBundle(
  files: LogFiles,
  tree: TiledTree,
  index: number,
  checkTile: boolean,
): Promise<ScannedBundle> {
  const id = { level: 0, index, width: tileWidth(tree.size, 0, index) };
  const path = { ...id, level: 'entries' as const };
  const [bytes, served] = await Promise.all([
    readTileFile(files, path),
    checkTile ? readTileFile(files, id) : undefined,
  ]);
  const leaves = leavesOf(bytes, path);
  const firstIndex = index * TILE_WIDTH;
  const hashes = leaves.map((leaf) => leafHash(leaf));

  // The tile above vouches for a full bundle, so the level-0 tile is needed only to name a false entry.
  let tile = id.width === TILE_WIDTH ? Tile.EMPTY.appended(hashes) : undefined;
  const above = tile && (await tree.tile(1, Math.floor(index / TILE_WIDTH))).node(0, index % TILE_WIDTH);
  if (tile === undefined || !equalBytes(tile.hash, above!)) {
    const proved = await tree.tile(0, index);
    const at = hashes.findIndex((hash, position) => !equalBytes(hash, proved.node(0, position)));
    if (at >= 0) throw new BadEntryError(firstIndex + at, leaves[at]!, formatTilePath(path));
    tile = proved;
  }
  if (served !== undefined && !equalBytes(served, tile.bytes())) {
    throw BadTileError.between(id, served, tile.bytes());
  }
  return { id, firstIndex, bytes, leaves, tile };
}
