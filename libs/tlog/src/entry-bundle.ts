import { TlogError } from './errors.js';

const MAX_LEAF_BYTES = 0xffff;

/** C2SP tlog-tiles: each leaf behind its length as a big-endian uint16. */
export function formatEntryBundle(leaves: readonly Uint8Array[]): Uint8Array {
  const bundle = new Uint8Array(leaves.reduce((total, leaf) => total + 2 + leaf.length, 0));
  const view = new DataView(bundle.buffer);
  let offset = 0;
  for (const leaf of leaves) {
    if (leaf.length > MAX_LEAF_BYTES) {
      throw new TlogError('out_of_range', `an entry of ${leaf.length} bytes does not fit an entry bundle`);
    }
    view.setUint16(offset, leaf.length);
    bundle.set(leaf, offset + 2);
    offset += 2 + leaf.length;
  }
  return bundle;
}

/** The bundle's leaves, as views into it. It must hold exactly `width` of them. */
export function parseEntryBundle(bundle: Uint8Array, width: number): Uint8Array[] {
  const leaves: Uint8Array[] = [];
  let offset = 0;
  while (leaves.length < width && offset + 2 <= bundle.length) {
    const start = offset + 2;
    offset = start + bundle[start - 2]! * 256 + bundle[start - 1]!;
    leaves.push(bundle.subarray(start, offset));
  }
  if (leaves.length !== width || offset !== bundle.length) {
    throw new TlogError('malformed_tile', `the entry bundle does not hold exactly ${width} entries`);
  }
  return leaves;
}
