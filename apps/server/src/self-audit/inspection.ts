import { formatEntry, isMark } from '#anchor';
import {
  equalBytes,
  formatTilePath,
  leafHash,
  TILE_WIDTH,
  TiledTree,
  tileWidth,
  type Tile,
  type TreeEdge,
} from '#tlog';
import type { Queries } from '../database/database.js';
import { readEntryRange } from '../entries/entry.store.js';
import type { LookupKeys } from '../entries/lookup-keys.js';
import { blockOfTile, tileDamage, type Damage } from '../tree/halt.js';
import { readLookupKeys, readTileRow } from './self-audit.store.js';

/** One look at the stored rows, against an edge that is believed. It shares no cache, so keep it briefly. */
export class Inspection {
  readonly tree: TiledTree;
  /** The `hash` column of each tile that was read, by its path. */
  private readonly storedHashes = new Map<string, Uint8Array>();

  constructor(
    edge: TreeEdge,
    private readonly queries: Queries,
    private readonly keys: LookupKeys,
  ) {
    this.tree = new TiledTree(edge, {
      cache: new Map<string, Tile>(),
      read: async (id) => {
        const row = await readTileRow(queries, id.level, id.index);
        if (row !== undefined) this.storedHashes.set(formatTilePath(id), row.hash);
        return row?.hashes ?? new Uint8Array();
      },
    });
  }

  /** The first damage in a block of 256 entries, or in the tiles above it. */
  async checkBlock(block: number): Promise<Damage | undefined> {
    if (block < 0 || block * TILE_WIDTH >= this.tree.size) return undefined;
    try {
      // From the top, so that an entry is blamed only once the tree has vouched for its tile.
      for (let level = this.tree.edge.tiles.length - 1; level >= 0; level--) {
        const damage = await this.checkTile(level, Math.floor(block / TILE_WIDTH ** level));
        if (damage !== undefined) return damage;
      }
    } catch (error) {
      return tileDamage(error);
    }
    const cause = await this.checkEntries(block * TILE_WIDTH, await this.tree.tile(0, block));
    return cause === undefined ? undefined : { block, cause };
  }

  private async checkTile(level: number, index: number): Promise<Damage | undefined> {
    const id = { level, index, width: tileWidth(this.tree.size, level, index) };
    if (id.width < TILE_WIDTH) return undefined;
    const { hash } = await this.tree.tile(level, index);
    const path = formatTilePath(id);
    if (equalBytes(hash, this.storedHashes.get(path) ?? new Uint8Array())) return undefined;
    return { block: blockOfTile(id), cause: `the hash column of ${path} is not that tile's hash` };
  }

  private async checkEntries(start: number, tile: Tile): Promise<string | undefined> {
    const stored = await readEntryRange(this.queries, start, start + tile.width);
    const { roots, manifests } = await readLookupKeys(this.queries, start, start + tile.width);
    for (let at = 0; at < tile.width; at++) {
      const index = start + at;
      if (stored[at]?.index !== index) return `entry ${index} is missing`;
      const { entry } = stored[at]!;
      if (!equalBytes(leafHash(formatEntry(entry)), tile.node(0, at))) {
        return `entry ${index} is not the one in the tree`;
      }
      const { root, manifest } = entry;
      const rootKey = isMark(entry) ? this.keys.mark(root) : this.keys.seal(root);
      const manifestKey = manifest === undefined ? null : this.keys.manifest(root, manifest);
      if (roots?.[at] !== rootKey || manifests?.[at] !== manifestKey) {
        return `entry ${index} has the wrong look-up keys: root_key should be ${rootKey}, and manifest_key ${manifestKey}`;
      }
    }
    return undefined;
  }
}
