import { TILE_WIDTH, TiledTree, type TreeHead } from '#tlog';
import type { Queries } from '../database/database.js';
import { LookupKeys } from '../entries/lookup-keys.js';
import type { LogIdentity } from '../identity/log-identity.js';
import { Inspection } from '../self-audit/inspection.js';
import { findStrayRow } from '../self-audit/self-audit.store.js';
import { tileDamage } from '../tree/halt.js';
import { StoredTiles } from '../tree/stored-tiles.js';

/** An inspection keeps each tile that it reads. */
const BLOCKS_PER_INSPECTION = 256;

/** Rehashes every entry and tile of the copy, as the self-audit does. Returns the first thing that is not the head's. */
export async function checkCopy(
  copy: Queries,
  identity: LogIdentity,
  head: TreeHead,
  onProgress: (done: number, total: number) => void,
): Promise<string | undefined> {
  let tree: TiledTree;
  try {
    tree = await TiledTree.open(head, new StoredTiles().over(copy));
  } catch (error) {
    return tileDamage(error).cause;
  }
  const keys = new LookupKeys(identity.lookupSalt);
  let inspection!: Inspection;
  for (let block = 0; block * TILE_WIDTH < head.size; block++) {
    if (block % BLOCKS_PER_INSPECTION === 0) inspection = new Inspection(tree.edge, copy, keys);
    const damage = await inspection.checkBlock(block);
    if (damage !== undefined) return damage.cause;
    onProgress(Math.min((block + 1) * TILE_WIDTH, head.size), head.size);
  }
  const stray = await findStrayRow(copy);
  return stray && `${stray} is stored, but is not part of the tree`;
}
