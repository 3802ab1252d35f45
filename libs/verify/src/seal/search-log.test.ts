import { describe, expect, it } from 'vitest';
import { FIRST_TIME, witnessKey } from '../../../../test/support/memory-log.js';
import { readerOf } from '../../../../test/support/memory-log-reader.js';
import { OTHER_HASH, recorderKey, scene } from '../../../../test/support/verify-scene.js';

const hashOf = (number) => number.toString(16).padStart(64, '0');

describe('of several seals of one root', () => {
  it('the earliest that fits the bundle and the demands is chosen', async () => {
    const { key, publicKey } = recorderKey();
    const { seal, verify } = scene();
    seal({ recorder: 'a', manifest: OTHER_HASH });
    seal({ recorder: 'a', run: 'open', events: 4, manifest: undefined });
    seal({ recorder: 'b', manifest: undefined });
    seal({ recorder: 'c' });
    seal({ recorder: 'd', run: 'x' }, recorderKey().key);
    seal({ recorder: 'd', run: 'y' }, key);
    const chosen = async (demands) => {
      const { ok, index } = await verify(demands);
      return ok && index;
    };
    expect(await chosen({})).toBe(2);
    expect(await chosen({ rootOnly: true })).toBe(0);
    expect(await chosen({ requireManifest: true })).toBe(3);
    expect(await chosen({ recorder: 'd' })).toBe(4);
    expect(await chosen({ recorder: 'd', run: 'y' })).toBe(5);
    expect(await chosen({ recorderKey: publicKey })).toBe(5);
    expect(await chosen({ recorderKey: publicKey, requireManifest: true })).toBe(5);
    expect(await chosen({ recorder: 'a' })).toBe(false);
  });

  it('one of other files does not lend its time', async () => {
    const { seal, verify } = scene();
    seal({ manifest: OTHER_HASH });
    seal();
    expect(await verify({ before: FIRST_TIME + 500 })).toMatchObject({ code: 'too_late', index: 1 });
  });

  it('an earlier one in the log serves where the receipt beside the bundle is too late', async () => {
    const { seal, receipt, verify } = scene();
    seal({ run: 'monday' });
    const found = { ...receipt(seal({ run: 'tuesday' })), found: true };
    expect(await verify({ receipt: found, before: FIRST_TIME + 500 })).toMatchObject({
      ok: true,
      run: 'monday',
    });
  });

  it.each([{}, { recorder: 'ci', run: 'r' }])(
    'earlier ones by the same recorder with another manifest are reported (%j)',
    async (demands) => {
      const { seal, verify } = scene();
      seal({ recorder: 'other', manifest: hashOf(1) });
      seal({ manifest: hashOf(2) });
      seal({ manifest: hashOf(3) });
      seal({ run: 'r' });
      seal({ manifest: hashOf(4) });
      const verdict = await verify(demands);
      expect(verdict).toMatchObject({ ok: true, index: 3, earlierSeals: [{ index: 1 }, { index: 2 }] });
      expect(verdict.notes).toEqual(Array(2).fill(expect.stringContaining('another manifest')));
    },
  );

  it('only so many are read, and what was not read is said', async () => {
    const { reader, seal, verify } = scene();
    for (let i = 0; i < 12_000; i++) seal({ manifest: hashOf(i) });
    expect(await verify()).toMatchObject({ standing: 'could_not_tell', code: 'too_many_seals' });
    expect(await verify({ requireManifest: true })).toMatchObject({ standing: 'against' });

    seal();
    reader.requests = 0;
    const verdict = await verify();
    expect(verdict).toMatchObject({ ok: true, index: 12_000, earlierSeals: { length: 5 } });
    expect(verdict.notes.join()).toMatch(/not all were read.*may be more/);
    expect(reader.requests).toBeLessThan(20);
  });
});

describe('what the log answers', () => {
  it('must be what was asked for', async () => {
    const { log, reader, seal, verify } = scene();
    for (const index of [seal({ root: OTHER_HASH }), seal({ run: 'r', events: 4, manifest: undefined })]) {
      const lying = { ...reader, findSeal: async () => log.receipt(index) };
      expect(await verify({ log: lying })).toMatchObject({ standing: 'against', code: 'log_misbehaved' });
    }
  });

  it('must be proved, if it was only listed', async () => {
    const { log, reader, seal, verify } = scene();
    seal({ manifest: OTHER_HASH });
    seal({ root: OTHER_HASH });
    const entries = [{ index: 1, entry: { ...log.entry(0), manifest: undefined } }];
    const lying = { ...reader, listEntries: async () => ({ entries }) };
    expect(await verify({ log: lying })).toMatchObject({ code: 'log_misbehaved', anchored: false });
  });

  it('must meet the quorum', async () => {
    const { log, seal, verify } = scene({ witnesses: [witnessKey('w')] });
    seal();
    expect(await verify({ log: readerOf(log, () => ({ cosigners: [] })) })).toMatchObject({
      code: 'quorum_not_met',
    });
  });
});
