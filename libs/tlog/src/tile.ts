import { HASH_SIZE, nodeHash } from './hash.js';
import { TILE_HEIGHT, TILE_WIDTH } from './tile-path.js';

/**
 * Up to 256 consecutive hashes of one level, with every complete subtree above them, so that a proof
 * costs no hashing. Immutable.
 */
export class Tile {
  static readonly EMPTY = new Tile(0, new Uint8Array(2 * TILE_WIDTH * HASH_SIZE));

  private constructor(
    readonly width: number,
    /** A binary heap: the tile's own hash is node 1, and its 256 hashes are nodes 256 to 511. */
    private readonly nodes: Uint8Array,
  ) {}

  /** From concatenated hashes, as tlog-tiles serves them. The caller has checked the length. */
  static fromBytes(bytes: Uint8Array): Tile {
    return Tile.EMPTY.appended(
      Array.from({ length: bytes.length / HASH_SIZE }, (_, i) =>
        bytes.subarray(i * HASH_SIZE, (i + 1) * HASH_SIZE),
      ),
    );
  }

  /** The hash of a full tile, which is one hash of the tile above. */
  get hash(): Uint8Array {
    return this.node(TILE_HEIGHT, 0);
  }

  /** The hash of the `position`-th run of 2^height hashes, which must be complete. */
  node(height: number, position: number): Uint8Array {
    return this.nodeAt((TILE_WIDTH >> height) + position);
  }

  /** The first `width` hashes, as tlog-tiles serves them. */
  bytes(width: number = this.width): Uint8Array {
    return this.nodes.subarray(TILE_WIDTH * HASH_SIZE, (TILE_WIDTH + width) * HASH_SIZE);
  }

  appended(hashes: readonly Uint8Array[]): Tile {
    const tile = new Tile(this.width + hashes.length, this.nodes.slice());
    hashes.forEach((added, i) => {
      let node = TILE_WIDTH + this.width + i;
      let hash = added;
      tile.nodes.set(hash, node * HASH_SIZE);
      // A right child completes its parent.
      while (node > 1 && node % 2 === 1) {
        hash = nodeHash(tile.nodeAt(node - 1), hash);
        node >>= 1;
        tile.nodes.set(hash, node * HASH_SIZE);
      }
    });
    return tile;
  }

  private nodeAt(node: number): Uint8Array {
    return this.nodes.subarray(node * HASH_SIZE, (node + 1) * HASH_SIZE);
  }
}
