import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { SEED } from '../../../test/support/fuzz.ts';
import { quorumTime } from './quorum.js';

const groups = [
  { name: 'x', threshold: 2, members: ['x1', 'x2', 'x3'] },
  { name: 'y', threshold: 1, members: ['y1', 'y2'] },
  { name: 'both', threshold: 2, members: ['x', 'y'] },
];

const timeOf = (quorum, times) =>
  quorumTime(
    { groups, quorum },
    times.map(([witness, time]) => ({ witness, time })),
  );

describe('the witnessed time', () => {
  it('is not set by one clock that is a year off, either way', () => {
    const [now, year] = [1_800_000_000, 31_536_000];
    const withThird = (x3) => Object.entries({ x1: now, x2: now + 1, x3 });
    expect(timeOf('x', withThird(now - year))).toBe(now);
    expect(timeOf('x', withThird(now + year))).toBe(now + 1);
  });

  it('does not exist where no witness is demanded', () => {
    expect(timeOf('none', [['x1', 5]])).toBeUndefined();
  });

  it('is the earliest at which the cosignatures so far meet the quorum', () => {
    const meets = (name, present) => {
      const group = groups.find((candidate) => candidate.name === name);
      if (group === undefined) return present.includes(name);
      return group.members.filter((member) => meets(member, present)).length >= group.threshold;
    };
    const cosignature = fc.tuple(fc.constantFrom('x1', 'x2', 'x3', 'y1', 'y2'), fc.nat(12));
    const property = fc.property(
      fc.constantFrom('x1', 'x', 'y', 'both'),
      fc.array(cosignature),
      (quorum, times) => {
        const presentAt = (limit) => times.filter(([, time]) => time <= limit).map(([witness]) => witness);
        const earliest = [...Array(13).keys()].find((time) => meets(quorum, presentAt(time)));
        expect(timeOf(quorum, times)).toBe(earliest);
      },
    );
    fc.assert(property, { seed: SEED, numRuns: 1000 });
  });
});
