import { describe, expect, it } from 'vitest';
import { proofText, referenceTree, sparseReferenceTree } from '../../../test/support/rfc6962.ts';
import { typedError } from '../../../test/support/typed-error.ts';
import { formatTilePath } from './tile-path.js';
import { TiledTree } from './tiled-tree.js';

const reference = referenceTree((index) => `leaf ${index}`);

function sourceOf(tree, alter = (bytes, _path) => bytes) {
  const reads = [];
  const read = async (id) => {
    reads.push(formatTilePath(id));
    return alter(tree.tile(id), formatTilePath(id));
  };
  return { read, reads, cache: new Map() };
}

const open = (size, source = sourceOf(reference)) => TiledTree.open(reference.head(size), source);

async function wrongAnswers(tiled, tree, indices, size = tiled.size) {
  const wrong = [];
  for (const index of indices) {
    const answers = [
      await tiled.leafHash(index),
      await tiled.hashAt(index),
      ...(await tiled.proveInclusion(index, size)),
      ...(await tiled.proveConsistency(index + 1, size)),
    ];
    const expected = [
      tree.leafHash(index),
      tree.head(index).hash,
      ...tree.inclusion(index, size),
      ...tree.consistency(index + 1, size),
    ];
    if (proofText(answers) !== proofText(expected)) wrong.push({ index, size });
  }
  return wrong;
}

describe('a tree read through its tiles', () => {
  it('gives the hashes and proofs of RFC 6962 at every index of every size to 300', async () => {
    for (let size = 0; size <= 300; size++) {
      expect(await wrongAnswers(await open(size), reference, Array(size).keys())).toEqual([]);
    }
  });

  it('proves across three levels of tiles, also into earlier sizes', async () => {
    const tiled = await open(70_000);
    const edges = [0, 255, 256, 257, 40_000, 65_279, 65_535, 65_536, 65_791, 65_792, 69_887, 69_888, 69_999];
    for (const size of edges.map((index) => index + 1)) {
      const indices = edges.filter((index) => index < size);
      expect(await wrongAnswers(tiled, reference, indices, size)).toEqual([]);
    }
  });

  it.each([2 ** 31 + 1, 2 ** 32 - 1, 2 ** 32, 2 ** 32 + 257, 2 ** 53 - 1])(
    'proves at size %d',
    async (size) => {
      const indices = [0, 2 ** 31 - 1, 2 ** 31, size - 258, size - 1];
      const large = sparseReferenceTree(indices);
      const tiled = await TiledTree.open(large.head(size), sourceOf(large));
      expect(await wrongAnswers(tiled, large, indices)).toEqual([]);
    },
  );

  it('extends its own past, and neither a fork nor a larger tree', async () => {
    const tiled = await open(600);
    const fork = referenceTree((index) => (index === 7 ? 'forged' : `leaf ${index}`));
    const heads = [reference.head(0), reference.head(300), fork.head(7), fork.head(8), reference.head(601)];
    expect(await Promise.all(heads.map((head) => tiled.extends(head)))).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
  });

  it('reads a full tile once, however many proofs and later trees need it', async () => {
    const source = sourceOf(reference);
    const tiled = await open(600, source);
    await Promise.all([1, 2, 3].map((index) => tiled.proveInclusion(index)));
    await (await open(700, source)).proveInclusion(4);
    expect(source.reads.filter((path) => !path.includes('.p/'))).toEqual(['tile/0/000']);
  });

  it("never takes a fork's tile from a shared cache", async () => {
    const fork = referenceTree((index) => `other ${index}`);
    const source = sourceOf(reference);
    await (await open(300, source)).leafHash(5);
    const forked = await TiledTree.open(fork.head(300), { ...sourceOf(fork), cache: source.cache });
    expect(await forked.leafHash(5)).toEqual(fork.leafHash(5));
  });

  it('refuses what lies outside it', async () => {
    const tiled = await open(300);
    const calls = [
      ...[-1, 0.5, NaN, 300].flatMap((index) => [tiled.leafHash(index), tiled.proveInclusion(index)]),
      tiled.hashAt(301),
      tiled.proveInclusion(0, 301),
      tiled.proveConsistency(5, 4),
      tiled.tile(0, 2),
      tiled.tile(0, -1),
      tiled.tile(-1, 0),
      tiled.tile(2, 0),
    ];
    await Promise.all(calls.map((call) => expect(call).rejects.toThrow(typedError('out_of_range'))));
  });
});

describe.each([
  ['a flipped first bit', (bytes) => bytes.with(0, bytes[0] ^ 128)],
  ['a flipped last bit', (bytes) => bytes.with(-1, bytes.at(-1) ^ 1)],
  ['a missing byte', (bytes) => bytes.subarray(1)],
  ['a hash too many', (bytes) => Buffer.concat([bytes, Buffer.alloc(32)])],
])('a tile with %s', (_name, damage) => {
  const damagedAt = (target) =>
    sourceOf(reference, (bytes, path) => (path === target ? damage(bytes) : bytes));

  it.each(['tile/0/273.p/112', 'tile/1/001.p/17', 'tile/2/000.p/1'])('does not open, at %s', async (path) => {
    await expect(open(70_000, damagedAt(path))).rejects.toThrow(typedError('bad_tile'));
  });

  it.each(['tile/0/003', 'tile/1/000'])('gives no proof and is named, at %s', async (path) => {
    const tiled = await open(70_000, damagedAt(path));
    await expect(tiled.proveInclusion(800)).rejects.toThrow(typedError('bad_tile', path));
    expect(await wrongAnswers(tiled, reference, [69_999])).toEqual([]);
  });

  it('is not kept once it is repaired', async () => {
    let damaged = true;
    const source = sourceOf(reference, (bytes, path) =>
      damaged && path === 'tile/0/000' ? damage(bytes) : bytes,
    );
    const tiled = await open(300, source);
    await expect(tiled.leafHash(0)).rejects.toThrow(typedError('bad_tile'));
    damaged = false;
    expect(await tiled.leafHash(0)).toEqual(reference.leafHash(0));
  });
});
