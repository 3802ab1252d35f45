import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { referenceTree, sparseReferenceTree } from '../../../test/support/rfc6962.ts';
import { describeShared, sharedPath } from '../../../test/support/shared.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { TlogError } from './errors.js';
import { emptyTreeHash, leafHash } from './hash.js';
import { verifyConsistency, verifyInclusion } from './proof.js';

const tree = referenceTree((index) => `leaf ${index}`);

function holds(verify, ...args) {
  try {
    verify(...args);
    return true;
  } catch (error) {
    if (error instanceof TlogError) return false;
    throw error;
  }
}

/** Every [below, size] with 0 ≤ below < size ≤ limit. */
const pairsUpTo = (limit) =>
  Array.from({ length: limit }, (_, last) =>
    Array.from({ length: last + 1 }, (_, i) => [i, last + 1]),
  ).flat();

const flipped = (hash) => hash.with(31, hash[31] ^ 1);

const damagedProofs = (proof) => [
  [...proof, emptyTreeHash()],
  ...proof.flatMap((hash, i) => [
    proof.with(i, flipped(hash)),
    proof.with(i, hash.subarray(1)),
    proof.toSpliced(i, 1),
  ]),
];

describe('an inclusion proof', () => {
  it('holds at every index of every size to 300', () => {
    const refused = pairsUpTo(300).filter(
      ([index, size]) =>
        !holds(verifyInclusion, tree.head(size), index, tree.leafHash(index), tree.inclusion(index, size)),
    );
    expect(refused).toEqual([]);
  });

  it('fails with any hash changed, cut, dropped or added, and for another leaf or index', () => {
    const accepted = pairsUpTo(18).filter(([index, size]) => {
      const [head, leaf, proof] = [tree.head(size), tree.leafHash(index), tree.inclusion(index, size)];
      return [
        ...damagedProofs(proof).map((damaged) => [head, index, leaf, damaged]),
        [head, index, flipped(leaf), proof],
        [head, index + 1, leaf, proof],
        [head, index - 1, leaf, proof],
        [{ size, hash: flipped(head.hash) }, index, leaf, proof],
      ].some((args) => holds(verifyInclusion, ...args));
    });
    expect(accepted).toEqual([]);
  });

  it('is a bad proof when its index lies past the tree', () => {
    expect(() => verifyInclusion(tree.head(4), 4, tree.leafHash(4), [])).toThrow(
      typedError('bad_inclusion_proof', 'no such entry'),
    );
  });

  it.each([-1, 0.5, NaN])('has no index %s', (index) => {
    expect(() => verifyInclusion(tree.head(4), index, tree.leafHash(0), [])).toThrow(
      typedError('out_of_range'),
    );
  });

  it('hashes a leaf alike as text and as bytes', () => {
    const reference = referenceTree(() => 'é—\n');
    expect(leafHash('é—\n')).toEqual(reference.leafHash(0));
    expect(leafHash(Buffer.from('é—\n'))).toEqual(reference.leafHash(0));
  });
});

describe('a consistency proof', () => {
  it('holds between every two sizes to 300', () => {
    const refused = pairsUpTo(300).filter(
      ([last, to]) =>
        !holds(verifyConsistency, tree.head(last + 1), tree.head(to), tree.consistency(last + 1, to)),
    );
    expect(refused).toEqual([]);
  });

  it('fails with any hash changed, cut, dropped or added, and for another tree hash at either end', () => {
    const accepted = pairsUpTo(18).filter(([last, to]) => {
      const [older, newer, proof] = [tree.head(last + 1), tree.head(to), tree.consistency(last + 1, to)];
      return [
        ...damagedProofs(proof).map((damaged) => [older, newer, damaged]),
        [{ ...older, hash: flipped(older.hash) }, newer, proof],
        [older, { ...newer, hash: flipped(newer.hash) }, proof],
      ].some((args) => holds(verifyConsistency, ...args));
    });
    expect(accepted).toEqual([]);
  });

  it('is a bad proof when the tree shrinks', () => {
    expect(() => verifyConsistency(tree.head(5), tree.head(4), [])).toThrow(
      typedError('bad_consistency_proof'),
    );
  });

  it("is empty from size 0, which must have the empty tree's hash", () => {
    const falseEmpty = { size: 0, hash: tree.leafHash(0) };
    expect(holds(verifyConsistency, tree.head(0), tree.head(0), [])).toBe(true);
    expect(holds(verifyConsistency, tree.head(0), tree.head(7), [])).toBe(true);
    expect(holds(verifyConsistency, tree.head(0), tree.head(7), [tree.leafHash(0)])).toBe(false);
    expect(holds(verifyConsistency, falseEmpty, tree.head(7), [])).toBe(false);
    expect(holds(verifyConsistency, tree.head(0), falseEmpty, [])).toBe(false);
  });
});

describe('trees too large for 32-bit arithmetic', () => {
  const around = (power) => [-2, -1, 0, 1, 2].map((offset) => 2 ** power + offset);
  const sizes = [31, 32, 33, 52].flatMap(around).concat(2 ** 53 - 2, 2 ** 53 - 1);

  it.each(sizes)('are proved at size %d', (size) => {
    const indices = [0, 1, ...sizes, size - 1].filter((index) => index < size);
    const large = sparseReferenceTree(indices);
    const head = large.head(size);
    for (const index of indices) {
      const proof = large.inclusion(index, size);
      expect(holds(verifyInclusion, head, index, large.leafHash(index), proof)).toBe(true);
      expect(holds(verifyInclusion, head, index + 1, large.leafHash(index), proof)).toBe(false);
      expect(holds(verifyConsistency, large.head(index + 1), head, large.consistency(index + 1, size))).toBe(
        true,
      );
    }
  });

  it('end below 2^53, where a number stops being exact', () => {
    const head = { size: 2 ** 53, hash: emptyTreeHash() };
    expect(() => verifyInclusion(head, 0, head.hash, [])).toThrow(typedError('out_of_range'));
    expect(() => verifyConsistency(head, head, [])).toThrow(typedError('out_of_range'));
  });
});

describeShared('the vectors of transparency-dev/merkle', () => {
  const bytes = (text) => Buffer.from(text ?? '', 'base64');
  const proofOf = (vector) => (vector.proof ?? []).map(bytes);

  function expectVerdicts(kind, hashNames, verdict) {
    const vectors = JSON.parse(readFileSync(sharedPath('vectors', `rfc6962-${kind}.json`), 'utf8'));
    // Go takes a hash of any length where it has nothing to hash; here a hash is always 32 bytes.
    const valid = (vector) => !vector.wantErr && hashNames.every((name) => bytes(vector[name]).length === 32);
    expect(vectors.filter(valid).length).toBeGreaterThan(4);
    expect(vectors.filter((vector) => verdict(vector) !== valid(vector))).toEqual([]);
  }

  it('get their verdicts on inclusion', () => {
    expectVerdicts('inclusion', ['root', 'leafHash'], (vector) => {
      const head = { size: vector.treeSize, hash: bytes(vector.root) };
      return holds(verifyInclusion, head, vector.leafIdx, bytes(vector.leafHash), proofOf(vector));
    });
  });

  it('get their verdicts on consistency', () => {
    expectVerdicts('consistency', ['root1', 'root2'], (vector) => {
      const older = { size: vector.size1, hash: bytes(vector.root1) };
      return holds(
        verifyConsistency,
        older,
        { size: vector.size2, hash: bytes(vector.root2) },
        proofOf(vector),
      );
    });
  });
});
