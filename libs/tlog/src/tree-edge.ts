import { emptyTreeHash, nodeHash, type TreeHead } from './hash.js';
import { floorLog2, floorPowerOfTwo, splitPoint, type Span } from './spans.js';
import { TILE_HEIGHT, TILE_WIDTH, type TileId } from './tile-path.js';
import { Tile } from './tile.js';

/** Where a complete subtree's hash lies: in which tile, and where within it. */
export interface NodeAddress {
  readonly level: number;
  readonly index: number;
  readonly height: number;
  readonly position: number;
}

export interface FilledTile {
  readonly level: number;
  readonly index: number;
  readonly tile: Tile;
}

/** The complete subtrees that make up a span, left to right. */
export function nodesOf({ start, end }: Span): NodeAddress[] {
  const nodes: NodeAddress[] = [];
  for (let at = start; at < end; at += floorPowerOfTwo(end - at)) nodes.push(firstNodeOf(at, end));
  return nodes;
}

function firstNodeOf(start: number, end: number): NodeAddress {
  const treeHeight = floorLog2(end - start);
  const height = treeHeight % TILE_HEIGHT;
  const perTile = TILE_WIDTH >> height;
  const nth = start / floorPowerOfTwo(end - start);
  return {
    level: (treeHeight - height) / TILE_HEIGHT,
    index: Math.floor(nth / perTile),
    height,
    position: nth % perTile,
  };
}

/** Joins the hashes of `nodesOf(span)` into the span's hash. */
export function joinNodes(hashes: readonly Uint8Array[]): Uint8Array {
  return hashes.length === 0 ? emptyTreeHash() : hashes.reduceRight((right, left) => nodeHash(left, right));
}

/** The rightmost tile of each level of a tree of this size, lowest first. A width may be 0. */
export function edgeTileIds(size: number): TileId[] {
  const ids: TileId[] = [];
  for (let hashes = size; hashes > 0; hashes = Math.floor(hashes / TILE_WIDTH)) {
    ids.push({ level: ids.length, index: Math.floor(hashes / TILE_WIDTH), width: hashes % TILE_WIDTH });
  }
  return ids;
}

/** A tree's partial tiles: all that is needed to know its hash and to append to it. Immutable. */
export class TreeEdge implements TreeHead {
  static readonly EMPTY = new TreeEdge(0, []);

  readonly hash: Uint8Array;

  /** `tiles` are those of `edgeTileIds(size)`. */
  constructor(
    readonly size: number,
    readonly tiles: readonly Tile[],
  ) {
    const nodes = nodesOf({ start: 0, end: size });
    this.hash = joinNodes(nodes.map(({ level, height, position }) => tiles[level]!.node(height, position)));
  }

  append(leafHashes: readonly Uint8Array[]): Growth {
    const tiles = [...this.tiles];
    const filled: FilledTile[] = [];
    let rising = leafHashes;
    for (let level = 0; rising.length > 0; level++) {
      let index = Math.floor(this.size / TILE_WIDTH ** (level + 1));
      let tile = tiles[level] ?? Tile.EMPTY;
      const tileHashes: Uint8Array[] = [];
      for (let taken = 0; taken < rising.length;) {
        const room = TILE_WIDTH - tile.width;
        tile = tile.appended(rising.slice(taken, taken + room));
        taken += room;
        if (tile.width === TILE_WIDTH) {
          filled.push({ level, index: index++, tile });
          tileHashes.push(tile.hash);
          tile = Tile.EMPTY;
        }
      }
      tiles[level] = tile;
      rising = tileHashes;
    }
    return new Growth(this.size, new TreeEdge(this.size + leafHashes.length, tiles), filled);
  }
}

/** The result of an append. It holds every tile that the new leaves touch, so it can prove them unaided. */
export class Growth {
  constructor(
    readonly firstIndex: number,
    readonly edge: TreeEdge,
    readonly filled: readonly FilledTile[],
  ) {}

  /**
   * Gives a function from a new leaf's index to its inclusion proof, folded from the top by `prepend`. It keeps the
   * path to the last leaf, so leaves that are asked for in order cost two siblings each.
   */
  prover<Proof>(
    empty: Proof,
    prepend: (sibling: Uint8Array, above: Proof) => Proof,
  ): (index: number) => Proof {
    const path = [{ start: 0, end: this.edge.size, proof: empty }];
    return (index) => {
      let node = path.pop()!;
      while (index < node.start || index >= node.end) node = path.pop()!;
      for (path.push(node); node.end - node.start > 1; path.push(node)) {
        const { start, end, proof } = node;
        const split = splitPoint(start, end);
        node =
          index < split
            ? { start, end: split, proof: prepend(this.hashOf(split, end), proof) }
            : { start: split, end, proof: prepend(this.hashOf(start, split), proof) };
      }
      return node.proof;
    };
  }

  private hashOf(start: number, end: number): Uint8Array {
    // All but the spans at the tree's right edge are one subtree.
    if (floorPowerOfTwo(end - start) === end - start) return this.hashAt(firstNodeOf(start, end));
    return joinNodes(nodesOf({ start, end }).map((node) => this.hashAt(node)));
  }

  private hashAt({ level, index, height, position }: NodeAddress): Uint8Array {
    const full = this.filled.find((filled) => filled.index === index && filled.level === level);
    return (full?.tile ?? this.edge.tiles[level]!).node(height, position);
  }
}
