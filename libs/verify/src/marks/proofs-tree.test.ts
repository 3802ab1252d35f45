// The file of proofs, written from RFC 6962 and the format's description alone, in trees of any size.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formatEntry } from '#anchor';
import { toBase64 } from '#tlog';
import { referenceTree } from '../../../../test/support/rfc6962.js';
import { MarkProofsReader } from './proofs-file.js';
import { walkMarks } from './walk.js';

const origin = 'log.example/a';

/** A log in which only a run's entries differ. `places` rise, and the last is the seal's. `forged` has another root. */
function logWith(places, forged?) {
  const entries = new Map(
    places.map((index, i) => [
      index,
      {
        time: 1,
        ...(i > 0 && { previous: places[i - 1] }),
        recorder: 'ci',
        run: 'r',
        ...(i < places.length - 1 && { events: i }),
        root: (index === forged ? 'ab' : 'cd').repeat(32),
      },
    ]),
  );
  const leafAt = (index) => (entries.has(index) ? formatEntry(entries.get(index)) : 'leaf');
  const nameOf = (start, n) => (places.some((i) => i >= start && i < start + n) ? `${start}+${n}` : `${n}`);
  const tree = referenceTree(leafAt, nameOf);

  // The highest bit in which two indices differ gives the subtree. Its hashes come first in any larger tree.
  const blocks = places.slice(0, -1).map((index, i) => {
    const height = (BigInt(index) ^ BigInt(places[i + 1])).toString(2).length - 1;
    const hashes = tree.inclusion(index, places[i + 1] + 1).slice(0, height);
    return `\n${leafAt(index)}${hashes.map((hash) => `${toBase64(hash)}\n`).join('')}`;
  });
  const index = places.at(-1);
  const seal = (size) => ({
    index,
    entry: entries.get(index),
    checkpoint: { origin, size },
    inclusion: tree.inclusion(index, size),
  });
  return { blocks, seal };
}

async function proved(seal, blocks) {
  const text = `holdfast/marks/v1\nlog ${origin}\nseal ${seal.index}\n${blocks.toReversed().join('')}`;
  const reader = new MarkProofsReader(seal, { text });
  const indices = [];
  for await (const { index } of walkMarks(seal, reader)) indices.unshift(index);
  reader.end();
  return indices;
}

/** All of the true marks are proved, and none that is forged, left out or moved. */
async function expectOnlyTrueMarks(places, size, choice) {
  const { blocks, seal } = logWith(places);
  const sealed = seal(size);
  expect(await proved(sealed, blocks)).toEqual(places.slice(0, -1));

  const at = choice % blocks.length;
  const forged = logWith(places, places[at]).blocks;
  const wrong = [forged, blocks.with(at, forged[at]), blocks.toSpliced(at, 1), [blocks[at], ...blocks]];
  if (at > 0) wrong.push(blocks.toSpliced(at - 1, 2, blocks[at], blocks[at - 1]));
  for (const file of wrong)
    await expect(proved(sealed, file)).rejects.toMatchObject({ detail: { kind: 'bad_mark_proofs' } });
}

it('proves the true mark and no other, at every place in every tree of up to 17 entries', async () => {
  for (let size = 2; size <= 17; size++)
    for (let seal = 1; seal < size; seal++)
      for (let mark = 0; mark < seal; mark++) await expectOnlyTrueMarks([mark, seal], size, 0);
});

it('does so for several marks, in trees of up to 2^53 entries', async () => {
  const nearPower = fc.tuple(fc.nat(50), fc.nat(2)).map(([power, less]) => Math.max(0, 2 ** power - less));
  const gap = fc.oneof(fc.nat(9), nearPower, fc.integer({ min: 0, max: 2 ** 50 - 1 }));
  await fc.assert(
    fc.asyncProperty(fc.array(gap, { minLength: 3, maxLength: 7 }), fc.nat(), (gaps, choice) => {
      let index = -1;
      const places = gaps.map((each) => (index += each + 1));
      return expectOnlyTrueMarks(places.slice(0, -1), places.at(-1), choice);
    }),
    { numRuns: 100, seed: 1 },
  );
});
