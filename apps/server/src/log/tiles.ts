import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { formatEntry } from '#anchor';
import { concatBytes, leafHash, TILE_WIDTH, TreeEdge, type Tile, type TileId, type TileSource } from '#tlog';
import type { Queries } from '../storage/connections.js';
import { readEntryRange } from './entry.store.js';
import { readFullTile, readTileHashes } from './tree.store.js';

/** 16 KiB each. */
const CACHED_TILES = 1024;

@Injectable()
export class StoredTiles {
  private readonly cache = new LRUCache<string, Tile>({ max: CACHED_TILES });

  /** The tiles, read through these connections. What `known` already holds of a partial tile is not read again. */
  over(queries: Queries, known: TreeEdge = TreeEdge.EMPTY): TileSource {
    return {
      cache: this.cache,
      read: (id) =>
        id.width === TILE_WIDTH
          ? readFullTile(queries, id.level, id.index)
          : readPartialTile(queries, id, known),
    };
  }
}

async function readPartialTile(
  queries: Queries,
  { level, index, width }: TileId,
  known: TreeEdge,
): Promise<Uint8Array> {
  const isKnown = Math.floor(known.size / TILE_WIDTH ** (level + 1)) === index;
  const knownTile = isKnown ? known.tiles[level] : undefined;
  const knownWidth = Math.min(width, knownTile?.width ?? 0);
  const knownHashes = knownTile?.bytes(knownWidth) ?? new Uint8Array();
  if (knownWidth === width) return knownHashes;

  const start = index * TILE_WIDTH + knownWidth;
  const end = index * TILE_WIDTH + width;
  const added =
    level === 0
      ? (await readEntryRange(queries, start, end)).map(({ entry }) => leafHash(formatEntry(entry)))
      : await readTileHashes(queries, level - 1, start, end);
  return concatBytes(knownHashes, ...added);
}
