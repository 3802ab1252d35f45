import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Quorum } from './quorum.js';
import { Round } from './round.js';

const NOW = 1_800_000_000;
const YEAR = 365 * 86400;

beforeEach(() => vi.useFakeTimers({ now: NOW * 1000 }));
afterEach(() => vi.useRealTimers());

function roundOfThree(threshold) {
  const members = ['a', 'b', 'c'];
  const witnesses = members.map((name) => ({ name }));
  const quorum = new Quorum({ witnesses, groups: [{ name: 'q', threshold, members }], quorum: 'q' });
  const seen = { kept: [], decided: false };
  const round = new Round(
    { tree: { size: 1 }, checkpoint: 'text\n\n— log AAAAAAAA\n' },
    quorum,
    async ({ cosignatures }) => {
      seen.kept.push([
        cosignatures.map(({ witness }) => witness).join(''),
        quorum.timeOf(cosignatures) - NOW,
      ]);
    },
  );
  void round.decided.then(() => (seen.decided = true));
  const answer = (witness, offset = 0) => {
    if (offset === 'fails') round.giveUpOn(witness);
    else round.add({ witness, time: NOW + offset });
    return vi.advanceTimersByTimeAsync(0);
  };
  return { seen, answer };
}

it.each([
  [
    'ends with the quorum, and keeps a late cosignature',
    2,
    { a: 0, b: 1, c: 2 },
    [
      ['ab', 1],
      ['abc', 1],
    ],
  ],
  ['waits for a third when a clock ahead would set the time', 2, { a: YEAR, b: 0, c: 1 }, [['abc', 1]]],
  ['does not wait for a clock behind that sets nothing', 2, { a: -YEAR, b: 0 }, [['ab', 0]]],
  ['leaves out a clock behind that would set the time', 1, { a: -YEAR, b: 0 }, [['b', 0]]],
  ['takes a wrong clock when there is no other', 2, { a: YEAR, b: 0, c: 'fails' }, [['ab', YEAR]]],
  ["is not held up by the log's own wrong clock", 2, { a: YEAR, b: YEAR }, [['ab', YEAR]]],
  ['ends when the quorum is out of reach', 2, { a: 'fails', b: 'fails' }, []],
])('a round %s', async (_, threshold, answers, kept) => {
  const { seen, answer } = roundOfThree(threshold);
  for (const [witness, offset] of Object.entries(answers)) await answer(witness, offset);
  expect(seen).toEqual({ kept, decided: true });
});

it('waits only a second for a better time', async () => {
  const { seen, answer } = roundOfThree(2);
  await answer('a', YEAR);
  await answer('b');
  expect(seen).toEqual({ kept: [], decided: false });
  await vi.advanceTimersByTimeAsync(1000);
  await answer('c', 1);
  expect(seen.kept).toEqual([
    ['ab', YEAR],
    ['abc', 1],
  ]);
});

it('does not count one witness twice', async () => {
  const { seen, answer } = roundOfThree(2);
  await answer('a');
  await answer('a', 1);
  expect(seen).toEqual({ kept: [], decided: false });
});
