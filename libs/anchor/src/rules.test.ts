import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { applyRules, datedAfter, isRepeat, runSlot, sealSlotOf, slotOf, violationsOf } from './rules.js';

const [root, other] = ['a'.repeat(64), 'b'.repeat(64)];
const bare = { recorder: 'ci', root };
const seal = { ...bare, run: 'r' };

describe('a slot', () => {
  it('differs by recorder, run and events or, with no run, by root and manifest', () => {
    const claims = [
      ...[
        {},
        { recorder: 'cd' },
        { root: other },
        { manifest: other },
        { manifest: root },
        { run: root },
      ].map((change) => ({ ...bare, ...change })),
      ...[{}, { recorder: 'cd' }, { run: 'R' }, { events: 0 }, { events: 11 }, { run: 'r1', events: 1 }].map(
        (change) => ({ ...seal, ...change }),
      ),
    ];
    expect(new Set(claims.map(slotOf)).size).toBe(claims.length);
  });

  it('of a run is the same whatever the root and manifest', () => {
    expect(slotOf({ ...seal, root: other, manifest: other })).toBe(runSlot('ci', 'r'));
    expect(slotOf({ ...seal, events: 0 })).toBe(runSlot('ci', 'r', 0));
  });
});

describe('a repeat', () => {
  it('has the same root and manifest, whoever signed it', () => {
    expect(isRepeat({ ...seal, signature: 'one' }, { ...seal, signature: 'another' })).toBe(true);
    expect(isRepeat(seal, { ...seal, root: other })).toBe(false);
  });

  it('neither adds nor drops a manifest', () => {
    expect(isRepeat(seal, { ...seal, manifest: other })).toBe(false);
    expect(isRepeat({ ...seal, manifest: other }, seal)).toBe(false);
  });
});

const mark = { ...seal, events: 3 };
const at = (index, claim) => ({ index, entry: { ...claim, time: 100 } });
const prior = (held = {}) => ({ lastTime: 100, ...held });

describe('a claim', () => {
  it("is appended after its run's latest mark, even one at index 0", () => {
    expect(applyRules(seal, prior(), 150)).toEqual({ outcome: 'append', time: 150 });
    expect(applyRules(seal, prior({ latestMark: 0 }), 150)).toEqual({
      outcome: 'append',
      previous: 0,
      time: 150,
    });
  });

  it('is not dated before the last entry, whatever the clock says', () => {
    expect(applyRules(seal, prior(), 99).time).toBe(100);
  });

  it.each([
    ['repeat', seal, { occupant: at(4, seal), seal: at(4, seal) }, 4],
    ['conflict', { ...seal, root: other }, { occupant: at(4, seal), seal: at(4, seal) }, 4],
    ['conflict', { ...mark, root: other }, { occupant: at(2, mark), latestMark: 2 }, 2],
    ['run_sealed', mark, { seal: at(4, seal) }, 4],
    // A retry of a mark gets its entry, though the run has been sealed since.
    ['repeat', mark, { occupant: at(2, mark), seal: at(4, seal) }, 2],
  ])('is refused as %s (%#)', (outcome, claim, held, index) => {
    expect(applyRules(claim, prior(held), 150)).toMatchObject({ outcome, original: { index } });
  });
});

describe('an entry', () => {
  it('may share its time with the one before it', () => {
    expect(violationsOf({ ...seal, time: 100 }, prior())).toEqual([]);
  });

  it('can break three rules at once', () => {
    const original = at(2, mark);
    expect(violationsOf({ ...mark, time: 99 }, prior({ occupant: original, latestMark: 2 }))).toEqual([
      { rule: 'time', lastTime: 100 },
      { rule: 'previous', expected: 2 },
      { rule: 'repeat', original },
    ]);
  });

  it('after the seal is not also faulted for its previous', () => {
    const original = at(4, seal);
    expect(violationsOf({ ...mark, time: 100 }, prior({ seal: original, latestMark: 2 }))).toEqual([
      { rule: 'run_sealed', original },
    ]);
  });
});

describe('a log that is written by the rules', () => {
  const claim = fc.oneof(
    fc.record({
      recorder: fc.constantFrom('ci', 'cd'),
      run: fc.constantFrom('a', 'b'),
      events: fc.constantFrom(0, 1, 2, 3, undefined),
      root: fc.constantFrom(root, other),
    }),
    fc.record({
      recorder: fc.constant('ci'),
      root: fc.constantFrom(root, other),
      manifest: fc.constantFrom(root, undefined),
    }),
  );
  const requests = fc.array(fc.tuple(claim, fc.nat(1000)), { minLength: 1, maxLength: 40, size: 'max' });
  const check = (predicate) => fc.assert(fc.property(requests, predicate), { seed: 6962, numRuns: 200 });

  const priorOf = (log, claim) => ({
    occupant: log.find(({ entry }) => slotOf(entry) === slotOf(claim)),
    seal: log.find(({ entry }) => slotOf(entry) === sealSlotOf(claim)),
    latestMark: log.findLast(
      ({ entry }) => entry.events !== undefined && sealSlotOf(entry) === sealSlotOf(claim),
    )?.index,
    lastTime: log.at(-1)?.entry.time ?? 0,
  });

  function write(requests) {
    const log = [];
    for (const [claim, now] of requests) {
      const { outcome, previous, time } = applyRules(claim, priorOf(log, claim), now);
      if (outcome === 'append') log.push({ index: log.length, entry: { ...claim, previous, time } });
    }
    return log;
  }

  it('has rising times, and runs that are a chain of distinct marks with any seal last', () => {
    check((requests) => {
      const log = write(requests);
      const times = log.map(({ entry }) => entry.time);
      expect(times).toEqual(times.toSorted((a, b) => a - b));
      for (const [{ recorder, run }] of requests.filter(([{ run }]) => run !== undefined)) {
        const chain = log.filter(({ entry }) => entry.recorder === recorder && entry.run === run);
        const asked = requests.filter(([claim]) => claim.recorder === recorder && claim.run === run);
        const slots = [...new Set(asked.map(([{ events }]) => events))];
        const end = slots.includes(undefined) ? slots.indexOf(undefined) + 1 : slots.length;
        expect(chain.map(({ entry }) => entry.events)).toEqual(slots.slice(0, end));
        expect(chain.map(({ entry }) => entry.previous)).toEqual(chain.map((_, i) => chain[i - 1]?.index));
      }
    });
  });

  it('shows a reader no violation, and one for each change to an entry', () => {
    check((requests) => {
      const log = write(requests);
      const broken = (entry, size) =>
        violationsOf(entry, priorOf(log.slice(0, size), entry)).map(({ rule }) => rule);
      for (const { index, entry } of log) {
        expect(broken(entry, index)).toEqual([]);
        expect(broken({ ...entry, previous: index }, index)).toEqual(['previous']);
        expect(broken({ ...entry, time: (log[index - 1]?.entry.time ?? 0) - 1 }, index)).toEqual(['time']);
        expect(broken(entry, log.length)).toContain('repeat');
        if (entry.run === undefined) continue;
        expect(broken({ ...entry, root: 'c'.repeat(64) }, log.length)).toContain('conflict');
        if (entry.events === undefined)
          expect(broken({ ...entry, events: 9 }, log.length)).toContain('run_sealed');
      }
    });
  });
});

describe('a time', () => {
  const now = Date.UTC(2026, 0, 1);
  const MINUTE = 60_000;

  it.each([
    ['five minutes ahead of the present passes', now + 5 * MINUTE, undefined, undefined],
    ['more than that is after the present', now + 5 * MINUTE + 1, undefined, 'present'],
    ['five minutes ahead of its cosignatures passes', now - 55 * MINUTE, now - 60 * MINUTE, undefined],
    [
      'more than that is after them, long after the date has passed',
      now - 54 * MINUTE,
      now - 60 * MINUTE,
      'cosignatures',
    ],
    ['that is after both is reported by its cosignatures', now + 60 * MINUTE, now, 'cosignatures'],
  ])('%s', (_, time, witnessedMs, expected) => {
    expect(datedAfter(time, { now, witnessedAt: witnessedMs && witnessedMs / 1000 })).toBe(expected);
  });
});
