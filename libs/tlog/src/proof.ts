import { equalBytes } from './bytes.js';
import { TlogError } from './errors.js';
import { emptyTreeHash, isHash, nodeHash, type TreeHead } from './hash.js';
import { consistencySpans, inclusionSpans } from './spans.js';

/** Throws unless `proof` shows the leaf with this hash at `index` in `tree` (RFC 6962 §2.1.1). */
export function verifyInclusion(
  tree: TreeHead,
  index: number,
  leaf: Uint8Array,
  proof: readonly Uint8Array[],
): void {
  const fail = (cause: string): never => {
    throw new TlogError(
      'bad_inclusion_proof',
      `entry ${index} is not proved in the tree of size ${tree.size}: ${cause}`,
    );
  };
  if (index >= tree.size) fail('the tree has no such entry');
  const spans = inclusionSpans(index, tree.size);
  if (proof.length !== spans.length) fail(`the proof has ${proof.length} hashes, not ${spans.length}`);
  if (![tree.hash, leaf, ...proof].every(isHash)) fail('a hash is not 32 bytes');

  const hash = spans.reduce(
    (below, span, i) => (span.start > index ? nodeHash(below, proof[i]!) : nodeHash(proof[i]!, below)),
    leaf,
  );
  if (!equalBytes(hash, tree.hash)) fail('the proof leads to another tree hash');
}

/** Throws unless `proof` shows that `newer` begins with all the leaves of `older` (RFC 6962 §2.1.2). */
export function verifyConsistency(older: TreeHead, newer: TreeHead, proof: readonly Uint8Array[]): void {
  const fail = (cause: string): never => {
    throw new TlogError(
      'bad_consistency_proof',
      `the tree of size ${newer.size} is not proved to extend the one of size ${older.size}: ${cause}`,
    );
  };
  if (older.size > newer.size) fail('it is smaller');
  const spans = consistencySpans(older.size, newer.size);
  if (proof.length !== spans.length) fail(`the proof has ${proof.length} hashes, not ${spans.length}`);
  if (![older.hash, newer.hash, ...proof].every(isHash)) fail('a hash is not 32 bytes');
  if (older.size === 0) {
    if (!equalBytes(older.hash, emptyTreeHash())) fail("size 0 must have the empty tree's hash");
    if (newer.size > 0) return;
  }

  let olderHash = older.hash;
  let newerHash = older.hash;
  spans.forEach((span, i) => {
    const hash = proof[i]!;
    if (span.end === older.size) {
      olderHash = newerHash = hash;
    } else if (span.end < older.size) {
      olderHash = nodeHash(hash, olderHash);
      newerHash = nodeHash(hash, newerHash);
    } else {
      newerHash = nodeHash(newerHash, hash);
    }
  });
  if (!equalBytes(olderHash, older.hash)) fail('the proof leads to another old tree hash');
  if (!equalBytes(newerHash, newer.hash)) fail('the proof leads to another new tree hash');
}
