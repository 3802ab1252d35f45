import { describe, expect, it } from 'vitest';
import { isRepeat, runSlot, slotOf } from './slot.js';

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
