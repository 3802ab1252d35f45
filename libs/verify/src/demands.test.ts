import { describe, expect, it } from 'vitest';
import { utf8 } from '#tlog';
import { readerOf, unreachableLog } from '../../../test/support/memory-log-reader.js';
import { FIRST_TIME, MemoryLog, witnessKey } from '../../../test/support/memory-log.js';
import { OTHER_HASH, recorderKey, scene } from '../../../test/support/verify-scene.js';

const { key, publicKey } = recorderKey();

describe('recorder and run', () => {
  it('pin the verdict only together', async () => {
    const { seal, verify } = scene();
    seal({ run: 'Deploy/1' });
    expect(await verify({ recorder: 'ci' })).toMatchObject({ ok: true, pinned: false });
    expect(await verify({ recorder: ' CI ', run: 'Deploy/1\r' })).toMatchObject({ ok: true, pinned: true });
    expect(await verify({ recorder: 'ci', run: 'deploy/1' })).toMatchObject({
      code: 'wrong_run',
      pinned: false,
    });
    expect(await verify({ recorder: 'cd' })).toMatchObject({ code: 'wrong_recorder' });
  });

  it('show a different root in that slot, though the forgery is anchored too and the run has many marks', async () => {
    const { bundle, log, seal, receipt, verify } = scene();
    const beside = { ...receipt(seal({ run: 'forged' })), found: true };
    for (let events = 0; events < 1200; events++)
      log.append({ recorder: 'ci', run: 'r', events, root: OTHER_HASH });
    seal({ run: 'r', root: OTHER_HASH });
    const verdict = await verify({ recorder: 'ci', run: 'r' });
    expect(verdict).toMatchObject({ standing: 'against', code: 'root_mismatch', pinned: false });
    expect(verdict.message).toContain(
      `(entry 1201) with root ${OTHER_HASH}, but the root here is ${bundle.root}`,
    );
    expect(await verify({ recorder: 'ci', run: 'r', receipt: beside })).toMatchObject({
      message: verdict.message,
    });
  });
});

describe('a recorder key', () => {
  it('fails an unsigned seal, and one that another key signed', async () => {
    const { seal, verify } = scene();
    seal({ run: 'a' });
    seal({ run: 'b' }, recorderKey().key);
    const demand = { recorder: 'ci', recorderKey: publicKey };
    expect(await verify({ ...demand, run: 'a' })).toMatchObject({ code: 'unsigned_entry' });
    const verdict = await verify({ ...demand, run: 'b' });
    expect(verdict.code).toBe('wrong_recorder_key');
    // What was given as the key may be a private one.
    expect(JSON.stringify(verdict)).not.toContain(publicKey);
  });

  it('may be one of several, after a rotation', async () => {
    const { seal, verify } = scene();
    const next = recorderKey();
    seal({ run: 'old' }, key);
    seal({ run: 'new' }, next.key);
    seal({ run: 'stranger' }, recorderKey().key);
    const demand = { recorder: 'ci', recorderKey: [publicKey, ` ${next.publicKey}\n`] };
    expect(await verify({ ...demand, run: 'old' })).toMatchObject({ ok: true, recorderKey: publicKey });
    expect(await verify({ ...demand, run: 'new' })).toMatchObject({ ok: true, recorderKey: next.publicKey });
    expect(await verify({ ...demand, run: 'stranger' })).toMatchObject({ code: 'wrong_recorder_key' });
  });

  it('need not be demanded for a false signature to fail', async () => {
    const { bundle, log, seal, receipt, verify } = scene();
    const { signature } = log.entry(seal({ root: OTHER_HASH }, key));
    const index = log.append({ recorder: 'ci', root: bundle.root, signature });
    expect(await verify({ receipt: receipt(index) })).toMatchObject({ code: 'bad_recorder_signature' });
  });
});

describe('before', () => {
  it("is compared with the log's time where no witness is demanded", async () => {
    const { seal, verify } = scene();
    seal();
    expect(await verify({ before: FIRST_TIME + 1 })).toMatchObject({ ok: true });
    expect(await verify({ before: FIRST_TIME })).toMatchObject({ code: 'too_late' });
  });

  it.each([20250101, 2025010100, 202501011200, 20250101120000])(
    'refuses %i, which spells a date',
    async (before) => {
      await expect(scene().verify({ before })).rejects.toMatchObject({ code: 'malformed_time' });
    },
  );

  it('needs the witnessed time and one second, whatever the log or a lone clock says', async () => {
    const witnesses = ['a', 'b', 'c'].map(witnessKey);
    const { log, seal, receipt, verify } = scene({ witnesses });
    const T = FIRST_TIME / 1000 + 3600;
    const cosigners = [T + 50, T - 365 * 86_400, T].map((time, i) => ({ key: witnesses[i], time }));
    const options = { trust: log.trust({ threshold: 2 }), receipt: receipt(seal(), { cosigners }) };
    expect(await verify({ ...options, before: T * 1000 + 1000 })).toMatchObject({
      ok: true,
      time: '2026-01-01T00:00:00.000Z',
      witnessedTime: '2026-01-01T01:00:00.000Z',
    });
    expect(await verify({ ...options, before: T * 1000 + 999 })).toMatchObject({ code: 'too_late' });
  });
});

it('holds a policy file to the digest that the root covers, and names changed line ends', async () => {
  const policy = 'schema_version = 1\n';
  const { seal, verify } = scene({ bundle: { policy } });
  seal();
  expect(await verify({ policy: utf8(policy) })).toMatchObject({ ok: true });
  expect(await verify({ policy: utf8('') })).toMatchObject({ code: 'wrong_policy' });
  expect((await verify({ policy: utf8('schema_version = 1\r\n') })).message).toContain('line ends');
});

describe('with several trusted logs', () => {
  function twoLogs() {
    const newer = scene();
    const retired = new MemoryLog({ origin: 'log.example/retired' });
    const trust = { ...newer.log.trust(), logs: [...retired.trust().logs, ...newer.log.trust().logs] };
    const verify = (options, retiredReader = readerOf(retired)) =>
      newer.verify({
        trust,
        log: ({ key }) => (key.name === retired.origin ? retiredReader : newer.reader),
        ...options,
      });
    return { ...newer, retired, verify };
  }

  it('each is searched, and a silent one leaves doubt only if no other has the seal', async () => {
    const { log, seal, verify } = twoLogs();
    expect(await verify({})).toMatchObject({ code: 'not_anchored' });
    expect(await verify({}, unreachableLog)).toMatchObject({ code: 'log_unreachable' });
    seal();
    expect(await verify({}, unreachableLog)).toMatchObject({ ok: true, origin: log.origin });
  });

  it('a recorder needs an origin, which the seal must then have', async () => {
    const { log, retired, seal, receipt, verify } = twoLogs();
    const demand = { recorder: 'ci', receipt: receipt(seal()) };
    await expect(verify(demand)).rejects.toThrow('`recorder` needs `origin`');
    expect(await verify({ ...demand, origin: log.origin })).toMatchObject({ ok: true });
    expect(await verify({ ...demand, origin: retired.origin })).toMatchObject({ code: 'wrong_origin' });
  });
});

describe('with several trust files', () => {
  const [first, second] = ['first', 'second'].map(witnessKey);
  const cosignedBy = (...keys) => ({ cosigners: keys.map((key) => ({ key })) });
  const demanding = (log, witness) => new MemoryLog({ key: log.key, witnesses: [witness] }).trust();

  it('a retired log keeps its quorum beside a successor that has none, so its leaked key forges nothing', async () => {
    const { log, seal, receipt, verify } = scene({ witnesses: [first] });
    const successor = new MemoryLog({ origin: 'log.example/successor' });
    const options = { trust: [successor.trust(), { ...log.trust(), name: 'old.txt' }], offline: true };
    const index = seal();
    expect(await verify({ ...options, receipt: receipt(index) })).toMatchObject({
      ok: true,
      trustFile: { index: 1, name: 'old.txt' },
      unchecked: [],
    });
    expect(await verify({ ...options, receipt: receipt(index, cosignedBy()) })).toMatchObject({
      code: 'quorum_not_met',
      message: expect.stringContaining('of the trust file old.txt'),
    });
  });

  it('receipts from before and after a change of witness each satisfy their own', async () => {
    const { log, seal, receipt, verify } = scene();
    const trust = [demanding(log, first), demanding(log, second)];
    const index = seal();
    for (const [position, witness] of [first, second].entries()) {
      const verdict = await verify({ trust, recorder: 'ci', receipt: receipt(index, cosignedBy(witness)) });
      expect(verdict).toMatchObject({ ok: true, trustFile: { index: position } });
    }
  });

  it('a pass with no witness says so, where another file demands them for that log', async () => {
    const { log, seal, receipt, verify } = scene();
    const trust = [log.trust(), demanding(log, first)];
    const index = seal();
    expect(await verify({ trust, receipt: receipt(index) })).toMatchObject({
      ok: true,
      unchecked: [{ name: 'witnesses', message: expect.stringContaining('trust file 2 demands') }],
    });
    expect(await verify({ trust, receipt: receipt(index, cosignedBy(first)) })).toMatchObject({
      trustFile: { index: 1 },
      unchecked: [],
    });
  });
});

describe('wrong use', () => {
  it('fails closed with no trust file', async () => {
    await expect(scene().verify({ trust: undefined })).rejects.toMatchObject({ code: 'no_trust_file' });
  });

  const ofSeal = [
    { recorder: 'ci' },
    { origin: 'o' },
    { recorderKey: publicKey },
    { before: 0 },
    { requireManifest: true },
    { receipt: { text: '' } },
  ];
  it.each([
    ...ofSeal.map((demand) => ({ ...demand, trust: undefined, unanchored: true })),
    ...ofSeal.map((demand) => ({ ...demand, trust: undefined, expect: OTHER_HASH })),
    { unanchored: true },
    { rootOnly: true, requireManifest: true },
    { run: 'r' },
    { origin: 'unlisted' },
    { recorder: '' },
    { recorder: 'ci', run: 'two words' },
    { recorderKey: 'AAAA' },
    { recorderKey: [] },
    { recorderKey: [publicKey, 'AAAA'] },
    { trust: [] },
    { expect: 'abc' },
    { before: NaN },
  ])('refuses %j', async (options) => {
    await expect(scene().verify(options)).rejects.toMatchObject({ code: 'usage' });
  });
});
