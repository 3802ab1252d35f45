import { expect, it } from 'vitest';
import { forkOf, grow } from '../../../../test/support/witness-requests.ts';
import { provesFork } from './fork.js';

const log = grow(undefined, 20);
const pairs = Array.from({ length: 20 }, (_, i) =>
  Array.from({ length: i + 1 }, (_, j) => [j + 1, i + 1]),
).flat();

it('a real fork is proved, unless the proof starts from a power of two', () => {
  for (const [from, to] of pairs) {
    const fork = forkOf(log, from - 1);
    const provable = from === to || !Number.isInteger(Math.log2(from));
    expect(provesFork(log.head(from), fork.head(to), fork.consistency(from, to)), `${from} ${to}`).toBe(
      provable,
    );
  }
});

it('no right, damaged or borrowed proof blames an honest log', () => {
  const fork = forkOf(log, 0);
  for (const [from, to] of pairs) {
    const proof = log.consistency(from, to);
    const damaged = proof.map((hash, i) => proof.with(i, hash.with(0, hash[0] ^ 1)));
    for (const offered of [proof, [], proof.toReversed(), fork.consistency(from, to), ...damaged]) {
      expect(provesFork(log.head(from), log.head(to), offered)).toBe(false);
      expect(provesFork(log.head(to), log.head(from), offered)).toBe(false);
    }
  }
});
