// RFC 6962 §2.1 as the text gives it. It shares no code with libs/tlog, so that a slip there is not repeated here.
import { createHash } from 'node:crypto';

const sha256 = (...parts) => new Uint8Array(createHash('sha256').update(Buffer.concat(parts)).digest());

export const referenceLeafHash = (leaf) => sha256(Buffer.of(0), Buffer.from(leaf));

/** The largest power of two smaller than n. */
function largestPowerBelow(n) {
  let k = 1n;
  while (k * 2n < n) k *= 2n;
  return k;
}

/**
 * MTH, PATH and PROOF over the leaves `leafAt(i)`, counting in BigInt. Spans to which `nameOf` gives one name
 * are hashed once.
 */
export function referenceTree(leafAt, nameOf = (start, n) => `${start}+${n}`) {
  const known = new Map();

  function mth(start, n) {
    if (n === 0n) return sha256();
    const name = nameOf(start, n);
    if (!known.has(name)) {
      const k = largestPowerBelow(n);
      known.set(
        name,
        n === 1n
          ? referenceLeafHash(leafAt(Number(start)))
          : sha256(Buffer.of(1), mth(start, k), mth(start + k, n - k)),
      );
    }
    return known.get(name);
  }

  function path(m, start, n) {
    if (n === 1n) return [];
    const k = largestPowerBelow(n);
    return m < k
      ? [...path(m, start, k), mth(start + k, n - k)]
      : [...path(m - k, start + k, n - k), mth(start, k)];
  }

  function subproof(m, start, n, whole) {
    if (m === n) return whole ? [] : [mth(start, n)];
    const k = largestPowerBelow(n);
    return m <= k
      ? [...subproof(m, start, k, whole), mth(start + k, n - k)]
      : [...subproof(m - k, start + k, n - k, false), mth(start, k)];
  }

  const spanHash = (start, end) => mth(BigInt(start), BigInt(end - start));
  return {
    spanHash,
    leafHash: (index) => spanHash(index, index + 1),
    head: (size) => ({ size, hash: spanHash(0, size) }),
    inclusion: (index, size) => path(BigInt(index), 0n, BigInt(size)),
    consistency: (from, to) => subproof(BigInt(from), 0n, BigInt(to), true),
    /** The hashes of a tile, by the formula in C2SP tlog-tiles. */
    tile({ level, index, width }) {
      const at = (i) => (index * 256 + i) * 256 ** level;
      return new Uint8Array(
        Buffer.concat(Array.from({ length: width }, (_, i) => spanHash(at(i), at(i + 1)))),
      );
    },
  };
}

/** A tree of any size, cheap to hash because all its leaves are alike but those at the given indices. */
export function sparseReferenceTree(distinct) {
  const indices = distinct.map(BigInt);
  return referenceTree(
    (index) => (distinct.includes(index) ? `leaf ${index}` : 'leaf'),
    (start, n) => (indices.some((i) => i >= start && i < start + n) ? `${start}+${n}` : `${n} alike`),
  );
}

/** A proof as one string, which is far quicker to compare than a list of arrays. */
export const proofText = (hashes) => Buffer.concat(hashes).toString('base64');
