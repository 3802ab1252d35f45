import {
  consistencySpans,
  equalBytes,
  isPossibleTree,
  nodeHash,
  TlogError,
  verifyConsistency,
  type TreeHead,
} from '#tlog';

/** Why `proof` does not show that `newer` extends `older`; undefined if it does. */
export function inconsistency(
  older: TreeHead,
  newer: TreeHead,
  proof: readonly Uint8Array[],
): string | undefined {
  try {
    verifyConsistency(older, newer, proof);
    return undefined;
  } catch (error) {
    if (error instanceof TlogError) return error.message;
    throw error;
  }
}

/**
 * Whether no honest log could have signed both trees. A proof that fails shows nothing, unless it is a good proof
 * that `offered` begins with some other tree of the cosigned size.
 */
export function provesFork(cosigned: TreeHead, offered: TreeHead, proof: readonly Uint8Array[]): boolean {
  if (!isPossibleTree(offered)) return true;
  if (offered.size < cosigned.size) return false;
  const hash = offered.size === cosigned.size ? offered.hash : impliedHash(cosigned.size, offered, proof);
  return hash !== undefined && !equalBytes(hash, cosigned.hash);
}

/** RFC 6962 §2.1.2: a proof holds the older tree's hashes, except where that tree's size is a power of two. */
function impliedHash(size: number, newer: TreeHead, proof: readonly Uint8Array[]): Uint8Array | undefined {
  const spans = consistencySpans(size, newer.size);
  if (proof.length !== spans.length || spans[0]?.end !== size) return undefined;
  const hash = proof.filter((_, i) => spans[i]!.end <= size).reduce((right, left) => nodeHash(left, right));
  return inconsistency({ size, hash }, newer, proof) === undefined ? hash : undefined;
}
