import { equalBytes, toBase64 } from './bytes.js';
import { TlogError } from './errors.js';
import { HASH_SIZE, type TreeHead } from './hash.js';
import { consistencySpans, inclusionSpans, isCount, type Span } from './spans.js';
import { formatTilePath, TILE_WIDTH, tileWidth, type TileId } from './tile-path.js';
import { Tile } from './tile.js';
import { edgeTileIds, joinNodes, nodesOf, TreeEdge } from './tree-edge.js';

export interface TileSource {
  /** The tile's hashes, concatenated. Nothing that it returns is believed unchecked. */
  read(id: TileId): Promise<Uint8Array>;
  /** Full tiles by their own hash, so that one cache is right for every tree, forks included. */
  readonly cache: { get(key: string): Tile | undefined; set(key: string, tile: Tile): unknown };
}

/** A `bad_tile` that can be laid to one tile. */
export class BadTileError extends TlogError {
  /** The first entry below the false hash or, if that is not known, below the tile. */
  readonly index: number;

  constructor(
    readonly tile: TileId,
    fault: string,
    position = 0,
  ) {
    super('bad_tile', `${formatTilePath(tile)} ${fault}`);
    this.index = firstEntryBelow(tile, position);
  }

  /** For a tile whose true bytes are known. */
  static between(id: TileId, served: Uint8Array, proved: Uint8Array): BadTileError {
    const position = Math.floor(proved.findIndex((byte, at) => byte !== served[at]) / HASH_SIZE);
    const covered = `${id.level === 0 ? 'entry' : 'the entries from'} ${firstEntryBelow(id, position)}`;
    return new BadTileError(id, `has a false hash for ${covered}`, position);
  }
}

function firstEntryBelow({ level, index }: TileId, position: number): number {
  return (index * TILE_WIDTH + position) * TILE_WIDTH ** level;
}

export function cacheTile(source: TileSource, tile: Tile): void {
  source.cache.set(toBase64(tile.hash), tile);
}

/** A tree read through its tiles. Each tile is checked against the tree hash before any use is made of it. */
export class TiledTree implements TreeHead {
  readonly size: number;
  readonly hash: Uint8Array;
  private readonly loading = new Map<string, Promise<Tile>>();

  constructor(
    readonly edge: TreeEdge,
    private readonly source: TileSource,
  ) {
    this.size = edge.size;
    this.hash = edge.hash;
  }

  static async open(head: TreeHead, source: TileSource): Promise<TiledTree> {
    const ids = edgeTileIds(head.size);
    const tiles = await Promise.all(
      ids.map(async (id) => (id.width === 0 ? Tile.EMPTY : readTile(source, id))),
    );
    const edge = new TreeEdge(head.size, tiles);
    if (!equalBytes(edge.hash, head.hash)) {
      throw new TlogError(
        'bad_tile',
        `the last tiles of the tree of size ${head.size} do not hash to its tree hash`,
      );
    }
    return new TiledTree(edge, source);
  }

  /** The tile as wide as it is in this tree. */
  async tile(level: number, index: number): Promise<Tile> {
    const width = isCount(level) && isCount(index) ? tileWidth(this.size, level, index) : 0;
    if (width === 0)
      throw new TlogError('out_of_range', `a tree of size ${this.size} has no tile ${level}/${index}`);
    if (width < TILE_WIDTH) return this.edge.tiles[level]!;

    const parent = await this.tile(level + 1, Math.floor(index / TILE_WIDTH));
    const key = toBase64(parent.node(0, index % TILE_WIDTH));
    return this.source.cache.get(key) ?? this.loading.get(key) ?? this.load({ level, index, width }, key);
  }

  async leafHash(index: number): Promise<Uint8Array> {
    this.checkSize(index + 1);
    return (await this.tile(0, Math.floor(index / TILE_WIDTH))).node(0, index % TILE_WIDTH);
  }

  /** The tree hash that this tree had at an earlier size. */
  async hashAt(size: number): Promise<Uint8Array> {
    this.checkSize(size);
    return (await this.hashesOf([{ start: 0, end: size }]))[0]!;
  }

  /** Whether this tree begins with all the leaves of `older`. */
  async extends(older: TreeHead): Promise<boolean> {
    return older.size <= this.size && equalBytes(await this.hashAt(older.size), older.hash);
  }

  async proveInclusion(index: number, size: number = this.size): Promise<Uint8Array[]> {
    this.checkSize(size);
    return this.hashesOf(inclusionSpans(index, size));
  }

  async proveConsistency(from: number, to: number = this.size): Promise<Uint8Array[]> {
    this.checkSize(to);
    return this.hashesOf(consistencySpans(from, to));
  }

  private async hashesOf(spans: readonly Span[]): Promise<Uint8Array[]> {
    const hashes: Uint8Array[] = [];
    let last: { level: number; index: number; tile: Tile } | undefined;
    for (const span of spans) {
      const parts: Uint8Array[] = [];
      for (const { level, index, height, position } of nodesOf(span)) {
        if (last?.level !== level || last.index !== index)
          last = { level, index, tile: await this.tile(level, index) };
        parts.push(last.tile.node(height, position));
      }
      // A copy, so that a caller cannot write into a tile.
      hashes.push(joinNodes(parts).slice());
    }
    return hashes;
  }

  private load(id: TileId, key: string): Promise<Tile> {
    const loaded = readTile(this.source, id)
      .then((tile) => {
        if (toBase64(tile.hash) !== key) {
          throw new BadTileError(id, `does not hash to the tree of size ${this.size}`);
        }
        cacheTile(this.source, tile);
        return tile;
      })
      .finally(() => this.loading.delete(key));
    this.loading.set(key, loaded);
    return loaded;
  }

  private checkSize(size: number): void {
    if (!isCount(size) || size > this.size) {
      throw new TlogError('out_of_range', `the tree has ${this.size} entries, not ${size}`);
    }
  }
}

async function readTile(source: TileSource, id: TileId): Promise<Tile> {
  const bytes = await source.read(id);
  if (bytes.length !== id.width * HASH_SIZE) {
    throw new BadTileError(id, `has ${bytes.length} bytes, not ${id.width * HASH_SIZE}`);
  }
  return Tile.fromBytes(bytes);
}
