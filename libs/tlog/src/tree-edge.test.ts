import { describe, expect, it } from 'vitest';
import { proofText, referenceTree, sparseReferenceTree } from '../../../test/support/rfc6962.ts';
import { Tile } from './tile.js';
import { edgeTileIds, TreeEdge } from './tree-edge.js';

const tree = referenceTree((index) => `leaf ${index}`);
const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);

const edgeOf = (reference, size) =>
  new TreeEdge(
    size,
    edgeTileIds(size).map((id) => Tile.fromBytes(reference.tile(id))),
  );

function expectGrowth(reference, edge, size) {
  const indices = range(edge.size, size);
  const growth = edge.append(indices.map(reference.leafHash));
  expect(growth.edge.size).toBe(size);
  expect(proofText([growth.edge.hash])).toBe(proofText([reference.head(size).hash]));
  const prove = growth.prover([], (sibling, above) => [sibling, ...above]);
  const asked = [...indices, ...indices.slice(0, 1), ...indices.slice(-2).toReversed()];
  expect(asked.map(prove).map(proofText)).toEqual(
    asked.map((index) => proofText(reference.inclusion(index, size))),
  );
  for (const { level, index, tile } of growth.filled) {
    expect(proofText([tile.bytes()])).toBe(proofText([reference.tile({ level, index, width: 256 })]));
  }
  return growth;
}

const filledNames = ({ filled }) => filled.map(({ level, index }) => `${level}/${index}`);

describe('the edge of a tree', () => {
  it('starts with the hash of the empty tree', () => {
    expect(TreeEdge.EMPTY.hash).toEqual(tree.head(0).hash);
  });

  it('has the partial tiles of the examples in tlog-tiles', () => {
    expect(edgeTileIds(70_000)).toEqual([
      { level: 0, index: 273, width: 112 },
      { level: 1, index: 1, width: 17 },
      { level: 2, index: 0, width: 1 },
    ]);
    expect(edgeTileIds(256).map(({ width }) => width)).toEqual([0, 1]);
  });

  it('hashes and proves each leaf as it is appended', () => {
    let edge = TreeEdge.EMPTY;
    while (edge.size < 520) edge = expectGrowth(tree, edge, edge.size + 1).edge;
  });

  it('proves every leaf of a batch, wherever the batch starts and ends', () => {
    const sizes = [0, 1, 2, 3, 128, 255, 256, 257, 511, 512, 513, 800];
    for (const from of sizes) {
      for (const to of sizes.filter((size) => size >= from)) expectGrowth(tree, edgeOf(tree, from), to);
    }
  });

  it('hands out each tile once, when it fills', () => {
    expect(filledNames(expectGrowth(tree, edgeOf(tree, 200), 255))).toEqual([]);
    expect(filledNames(expectGrowth(tree, edgeOf(tree, 255), 768))).toEqual(['0/0', '0/1', '0/2']);
    expect(filledNames(expectGrowth(tree, edgeOf(tree, 768), 769))).toEqual([]);
  });

  it.each([
    [2 ** 16, 2],
    [2 ** 24, 3],
    [2 ** 31, 3],
    [2 ** 32, 4],
    [2 ** 48, 6],
    [2 ** 53 - 256, 1],
  ])('grows across size %d, filling a tile on each of %d levels', (size, levels) => {
    const reference = sparseReferenceTree([0, size - 300, ...range(size - 3, size + 3)]);
    const growth = expectGrowth(reference, edgeOf(reference, size - 5), size + 5);
    expect(growth.filled.map(({ level }) => level)).toEqual(range(0, levels));
  });

  it('is left as it was by an append, so that a batch that lost a race can be dropped', () => {
    const edge = edgeOf(tree, 250);
    edge.append(range(1000, 1020).map(tree.leafHash));
    expectGrowth(tree, edge, 260);
    expect(Tile.EMPTY.bytes(256).every((byte) => byte === 0)).toBe(true);
  });

  it('visits each sibling of a batch once', () => {
    let visits = 0;
    range(0, 1000).forEach(
      TreeEdge.EMPTY.append(range(0, 1000).map(tree.leafHash)).prover(0, () => visits++),
    );
    expect(visits).toBe(2 * 999);
  });
});
