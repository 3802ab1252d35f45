import { LRUCache } from 'lru-cache';
import { equalBytes } from './bytes.js';
import { formatEntryBundle, parseEntryBundle } from './entry-bundle.js';
import { TlogError } from './errors.js';
import { HASH_SIZE, leafHash, type TreeHead } from './hash.js';
import { formatTilePath, TILE_WIDTH, type TileId, type TilePath } from './tile-path.js';
import { Tile } from './tile.js';
import { BadTileError, TiledTree, type TileSource } from './tiled-tree.js';
import { edgeTileIds, TreeEdge } from './tree-edge.js';

/** 16 KiB each. A hit saves a read, and 0.4 ms of hashing. */
const CACHED_TILES = 256;
const NEXT_STEP = 'try again later, or with another copy of the log';

/** The static files of a tiled log (C2SP tlog-tiles), or of a copy of one. Nothing in them is believed. */
export interface LogFiles {
  /** A URL or a folder, for messages. */
  readonly location: string;
  /** `path` is `checkpoint` or `tile/…`. Undefined means that the file is absent; getting no answer throws. */
  read(path: string): Promise<Uint8Array | undefined>;
}

/** A tile or entry bundle that a checkpoint calls for is absent. That alone proves nothing against the log. */
class MissingTileError extends TlogError {
  constructor(
    readonly tile: TilePath,
    location: string,
  ) {
    super(
      'missing_tile',
      `${location} has no ${formatTilePath(tile)}, which its checkpoint calls for; ${NEXT_STEP}`,
    );
  }
}

/** The signed note, unverified; undefined if there is none. */
export async function readCheckpointFile(files: LogFiles): Promise<string | undefined> {
  const bytes = await files.read('checkpoint');
  return bytes && new TextDecoder().decode(bytes);
}

/** A tile or entry bundle, unverified. tlog-tiles lets a partial one go once the full one exists. */
export async function readTileFile(files: LogFiles, tile: TilePath): Promise<Uint8Array> {
  const bytes = await readWhole(files, tile);
  if (bytes !== undefined) return bytes;
  const fullTile = { ...tile, width: TILE_WIDTH };
  const full = tile.width < TILE_WIDTH ? await readWhole(files, fullTile) : undefined;
  if (full === undefined) throw new MissingTileError(tile, files.location);
  if (tile.level !== 'entries') return full.subarray(0, tile.width * HASH_SIZE);
  return formatEntryBundle(leavesOf(full, fullTile).slice(0, tile.width));
}

/** A tile of the wrong length is what a broken proxy or a half-made copy gives, so it must not pass for a false one. */
async function readWhole(files: LogFiles, tile: TilePath): Promise<Uint8Array | undefined> {
  const path = formatTilePath(tile);
  const bytes = await files.read(path);
  if (bytes === undefined || tile.level === 'entries' || bytes.length === tile.width * HASH_SIZE)
    return bytes;
  throw new TlogError(
    'malformed_tile',
    `${files.location} gave ${bytes.length} bytes for ${path}; ${NEXT_STEP}`,
  );
}

/** The leaves of the entry bundle at `path`, which an error names. */
export function leavesOf(bundle: Uint8Array, path: TilePath): Uint8Array[] {
  try {
    return parseEntryBundle(bundle, path.width);
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new TlogError(error.code, `${formatTilePath(path)}: ${error.message}; ${NEXT_STEP}`);
  }
}

function tileSourceOf(files: LogFiles): TileSource {
  return { read: (id) => readTileFile(files, id), cache: new LRUCache({ max: CACHED_TILES }) };
}

/** The tree of a checkpoint, whose signatures the caller has checked. */
export async function openTree(files: LogFiles, head: TreeHead): Promise<TiledTree> {
  try {
    return await TiledTree.open(head, tileSourceOf(files));
  } catch (error) {
    if (!(error instanceof TlogError) || error.code !== 'bad_tile') throw error;
    // The fault is proved already, whether or not it can be placed.
    throw (await findFalseTile(files, head).catch(() => undefined)) ?? error;
  }
}

/** The partial tiles are checked together. If one alone is false, making it anew from the level below mends the tree. */
async function findFalseTile(files: LogFiles, { size, hash }: TreeHead): Promise<BadTileError | undefined> {
  const ids = edgeTileIds(size);
  const served = await Promise.all(
    ids.map(async (id) => (id.width === 0 ? Tile.EMPTY : readTile(files, id))),
  );
  for (const id of ids.filter(({ width }) => width > 0)) {
    const remade = Tile.EMPTY.appended(await hashesBelow(files, id));
    if (
      equalBytes(new TreeEdge(size, served.with(id.level, remade)).hash, hash) &&
      !equalBytes(remade.bytes(), served[id.level]!.bytes())
    ) {
      return BadTileError.between(id, served[id.level]!.bytes(), remade.bytes());
    }
  }
  return undefined;
}

async function hashesBelow(files: LogFiles, { level, index, width }: TileId): Promise<Uint8Array[]> {
  if (level === 0) {
    const path = { level: 'entries', index, width } as const;
    return leavesOf(await readTileFile(files, path), path).map((leaf) => leafHash(leaf));
  }
  const hashes: Uint8Array[] = [];
  for (let at = index * TILE_WIDTH; hashes.length < width; at++) {
    hashes.push((await readTile(files, { level: level - 1, index: at, width: TILE_WIDTH })).hash);
  }
  return hashes;
}

async function readTile(files: LogFiles, id: TileId): Promise<Tile> {
  return Tile.fromBytes(await readTileFile(files, id));
}
