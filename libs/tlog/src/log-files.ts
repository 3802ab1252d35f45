import { LRUCache } from 'lru-cache';
import { formatEntryBundle, parseEntryBundle } from './entry-bundle.js';
import { TlogError } from './errors.js';
import { HASH_SIZE, type TreeHead } from './hash.js';
import { formatTilePath, TILE_WIDTH, type TilePath } from './tile-path.js';
import { TiledTree, type TileSource } from './tiled-tree.js';

/** 16 KiB each. */
const CACHED_TILES = 256;

/** The static files of a tiled log (C2SP tlog-tiles), or of a copy of one. Nothing in them is believed. */
export interface LogFiles {
  /** A URL or a folder, for messages. */
  readonly location: string;
  /** `path` is `checkpoint` or `tile/…`. Undefined means that the file is absent; getting no answer throws. */
  read(path: string): Promise<Uint8Array | undefined>;
}

/** A tile or entry bundle that a checkpoint calls for is absent. That alone proves nothing against the log. */
export class MissingTileError extends TlogError {
  constructor(
    readonly tile: TilePath,
    location: string,
  ) {
    super('missing_tile', `${location} has no ${formatTilePath(tile)}, which its checkpoint calls for`);
  }
}

/** The signed note, unverified; undefined if there is none. */
export async function readCheckpointFile(files: LogFiles): Promise<string | undefined> {
  const bytes = await files.read('checkpoint');
  return bytes && new TextDecoder().decode(bytes);
}

/** A tile or entry bundle, unverified. tlog-tiles lets a partial one go once the full one exists. */
export async function readTileFile(files: LogFiles, tile: TilePath): Promise<Uint8Array> {
  const bytes = await files.read(formatTilePath(tile));
  if (bytes !== undefined) return bytes;
  const fullTile = { ...tile, width: TILE_WIDTH };
  const full = tile.width < TILE_WIDTH ? await files.read(formatTilePath(fullTile)) : undefined;
  if (full === undefined) throw new MissingTileError(tile, files.location);
  if (tile.level !== 'entries') return full.subarray(0, tile.width * HASH_SIZE);
  return formatEntryBundle(leavesOf(full, fullTile).slice(0, tile.width));
}

/** The leaves of the entry bundle at `path`, which an error names. */
export function leavesOf(bundle: Uint8Array, path: TilePath): Uint8Array[] {
  try {
    return parseEntryBundle(bundle, path.width);
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new TlogError(error.code, `${formatTilePath(path)}: ${error.message}`);
  }
}

export function tileSourceOf(files: LogFiles): TileSource {
  return { read: (id) => readTileFile(files, id), cache: new LRUCache({ max: CACHED_TILES }) };
}

/** The tree of a checkpoint, whose signatures the caller has checked. */
export function openTree(files: LogFiles, head: TreeHead): Promise<TiledTree> {
  return TiledTree.open(head, tileSourceOf(files));
}
