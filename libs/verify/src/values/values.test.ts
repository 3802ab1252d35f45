import { describe, expect, it } from 'vitest';
import { hashFile, memoryFiles, OPENINGS_FILE } from '#bundle';
import { parseTrustFile, utf8 } from '#tlog';
import { erasureBundle, given, hiddenBundle } from '../../../../test/support/hidden-scene.js';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { unreachableLog } from '../../../../test/support/memory-log-reader.js';
import { MemoryLog, witnessKey } from '../../../../test/support/memory-log.js';
import { edited, recorderKey, scene, statuses } from '../../../../test/support/verify-scene.js';
import { checkOptions } from '../options.js';
import { LIBRARY_WORDING } from '../problems/wording.js';
import { bundleReading } from '../verify.js';

const POLICY = utf8('rules');
const RUN = hiddenBundle(hashFile(POLICY));

/** `erase` logs an erasure, and gives it as it would be found. `check` verifies a copy that lacks the values at `gone`. */
function sealedRun(claim = {}, key?, logOptions?) {
  const { log, append, receipt, verify } = scene(logOptions);
  const seal = (bundle, more, key) =>
    receipt(append({ recorder: 'ci', root: bundle.root, manifest: bundle.manifestHash, ...more }, key));
  const own = seal(RUN, { run: 'r', ...claim }, key);
  const erase = (places, { n = 1, bundle = erasureBundle(RUN, places), ...more } = {}, key?) =>
    given(`r.erasure-${n}`, bundle, { receipt: seal(bundle, { run: `r.erasure-${n}`, ...more }, key) });
  const check = (gone, options = {}) => verify({ receipt: own, ...options }, RUN.without(...gone).files);
  return { log, own, erase, check, verify };
}

const counts = (shown, withheld, erased) => ({ values: { shown, withheld, erased } });

it('says nothing of values for a run that is not hidden', async () => {
  const { seal, verify } = scene();
  seal();
  const verdict = await verify({ requireValues: true });
  expect(verdict.ok).toBe(true);
  expect(verdict).not.toHaveProperty('values');
  expect(statuses(verdict)).not.toHaveProperty('values');
});

it('passes withheld values with a reservation, unless they are required', async () => {
  const { check } = sealedRun();
  expect(await check([], { requireValues: true })).toMatchObject({
    ok: true,
    ...counts(4, 0, 0),
    unchecked: [],
  });
  expect(await check([1])).toMatchObject({
    ok: true,
    ...counts(3, 1, 0),
    unchecked: [{ name: 'withheld', message: '1 of 4 hidden values is withheld' }],
  });
  expect(await check([1], { requireValues: true })).toMatchObject({
    standing: 'against',
    code: 'values_withheld',
    remedy: 'ask_for_values',
  });
});

it.each([{}, { rootOnly: true }, { unanchored: true, trust: undefined }])(
  'fails a false opening, with %j',
  async (options) => {
    const files = edited(RUN.files, OPENINGS_FILE, (text) => text.replace('Ada', 'Eve'));
    const verdict = await sealedRun().verify(options, files);
    expect(verdict).toMatchObject({ standing: 'against', code: 'bad_opening', ...counts(3, 1, 0) });
    expect(statuses(verdict)).toMatchObject({ root: 'passed', values: 'failed' });
  },
);

it('adds erasures up, and gives each erased value its reason and time', async () => {
  const { log, own, erase } = sealedRun();
  const erasures = [erase([0, 1]), erase([], { n: 2, bundle: erasureBundle(RUN, [1, 2], 'request 18') })];
  const options = checkOptions({ trust: log.trust(), receipt: own, erasures }, 'bundle', LIBRARY_WORDING);
  const { verdict, erased } = await bundleReading(memoryFiles(RUN.without(0, 1, 2, 3).files), options);
  expect(verdict).toMatchObject({
    ok: true,
    ...counts(0, 1, 3),
    unchecked: [{ name: 'withheld' }, { name: 'erased' }],
  });
  expect(verdict.erasures[1]).toEqual({
    bundle: 'r.erasure-2',
    counts: true,
    index: 2,
    time: '2026-01-01T00:00:02.000Z',
    reason: 'request 18',
    values: 2,
  });
  expect(RUN.digests.map((digest) => erased.get(digest)?.reason)).toEqual([
    'request 17',
    'request 17',
    'request 18',
    undefined,
  ]);
  expect(JSON.stringify(verdict)).not.toContain(RUN.digests[0]);
});

it('shows a value that an unfinished erasure names, and says so', async () => {
  const { erase, check } = sealedRun();
  expect(await check([0], { erasures: [erase([0, 1])] })).toMatchObject({
    ...counts(3, 0, 1),
    unchecked: [{ name: 'not_erased', count: 1 }, { name: 'erased' }],
    erasures: [{ values: 2, remaining: 1 }],
    notes: [expect.stringContaining('names 1 value that this copy has not lost')],
  });
});

describe('an erasure counts', () => {
  const ERASED = {
    ok: true,
    ...counts(3, 0, 1),
    unchecked: expect.arrayContaining([expect.objectContaining({ name: 'erased' })]),
  };

  it.each([
    ['offline', { offline: true }],
    ['for a pinned run', { recorder: 'ci', run: 'r', requireManifest: true, requireMarks: true }],
    ["whatever is demanded of the run's contents", { expect: RUN.root, policy: POLICY }],
    ['with rootOnly', { rootOnly: true }],
    ['if it too is old enough', { before: Date.UTC(2026, 0, 2) }],
  ])('%s', async (_, options) => {
    const { erase, check } = sealedRun();
    expect(await check([1], { erasures: [erase([1])], requireValues: true, ...options })).toMatchObject(
      ERASED,
    );
  });

  it('by the log, where it has no receipt', async () => {
    const { erase, check } = sealedRun();
    expect(await check([1], { erasures: [{ ...erase([1]), receipt: undefined }] })).toMatchObject(ERASED);
  });

  it.each([undefined, 'r'.repeat(195)])('with no name, for the run %s', async (run) => {
    const { erase, check } = sealedRun({ run });
    expect(await check([1], { erasures: [erase([1], { run: undefined })] })).toMatchObject(ERASED);
    expect(await check([1], { erasures: [erase([1])] })).toMatchObject(counts(3, 1, 0));
  });
});

describe("what an erasure's own pass leaves open", () => {
  it("is left open in the run's, once, if values are erased by it", async () => {
    const { erase, check } = sealedRun();
    const erasures = [1, 2].map((n) => erase([n], { n, manifest: undefined }));
    expect((await check([1, 2], { erasures })).unchecked).toMatchObject([
      { name: 'erased' },
      { name: 'erasure', cause: { name: 'files' } },
    ]);
    expect((await check([1], { erasures, rootOnly: true })).unchecked).toMatchObject([
      { name: 'not_erased' },
      { name: 'erased' },
      { name: 'files' },
    ]);
    expect((await check([], { erasures })).unchecked).toMatchObject([{ name: 'not_erased', count: 2 }]);
  });

  it('includes witnesses that vouch for the run alone', async () => {
    const { log, erase, check } = sealedRun({}, undefined, { witnesses: [witnessKey('w')] });
    const { receipt, ...erasure } = erase([1]);
    const bare = { text: receipt.text.replace(/^— w .*\n/m, '') };
    const trust = [log.trust(), parseTrustFile(`log ${log.vkey}\nquorum none\n`)];
    const options = { trust, offline: true, before: Date.UTC(2026, 0, 2), requireValues: true };
    expect(
      (await check([1], { ...options, erasures: [{ ...erasure, receipt: bare }] })).unchecked,
    ).toMatchObject([
      { name: 'erased' },
      { name: 'erasure', message: expect.stringContaining('as for an erasure, no witness vouches for it') },
      { name: 'erasure', cause: { name: 'time' } },
    ]);
  });
});

describe('an erasure does not count', () => {
  const unsealed = given('r.erasure-1', erasureBundle(RUN, [1]));
  const refused = (cause) => ({
    standing: 'against',
    code: 'values_withheld',
    ...counts(3, 1, 0),
    erasures: [{ counts: false, message: expect.stringContaining(cause) }],
    notes: [expect.stringContaining('r.erasure-1 does not count')],
  });

  // oxfmt-ignore
  it.each([
    ['unsealed', () => unsealed, {}, 'not anchored'],
    ['offline with no receipt', () => unsealed, { offline: true }, 'no receipt lies beside it'],
    ['by another recorder', (erase) => erase([1], { recorder: 'other' }), {}, 'by recorder other'],
    ["under another run's name", (erase) => erase([1], { run: 's.erasure-1' }), {}, 'not of run r.erasure-1'],
    ['under no name', (erase) => erase([1], { run: undefined }), {}, 'unnamed'],
    ['of another root', (erase) => erase([], { bundle: erasureBundle({ ...RUN, root: 'ab'.repeat(32) }, [1]) }), {}, 'another root'],
    ['that is some other run', (erase) => erase([], { bundle: buildBundle({}) }), {}, 'not the record of an erasure'],
    ['widened after its seal', (erase) => ({ ...unsealed, receipt: erase([0]).receipt }), {}, 'but the root here is'],
    ['that is no bundle', () => given('r.erasure-1', { files: new Map() }), {}, 'bundle'],
    ['logged after `before`', (erase) => erase([1]), { before: Date.UTC(2026, 0, 1) + 500 }, 'not before'],
    ['with no manifest where one is required', (erase) => erase([1], { manifest: undefined }), { requireManifest: true }, 'root alone'],
    ['with unanchored', (erase) => erase([1]), { unanchored: true, trust: undefined, receipt: undefined }, 'no seal'],
    ['with expect alone', (erase) => erase([1]), { expect: RUN.root, trust: undefined, receipt: undefined }, 'no seal'],
  ])('%s', async (_, make, options, cause) => {
    const { erase, check } = sealedRun();
    expect(await check([1], { erasures: [make(erase)], requireValues: true, ...options })).toMatchObject(refused(cause));
  });

  it('unless the demanded key signed it', async () => {
    const { key, publicKey } = recorderKey();
    const verdictWith = (signer) => {
      const { erase, check } = sealedRun({}, key);
      return check([1], {
        erasures: [erase([1], {}, signer)],
        recorderKey: publicKey,
        requireValues: true,
      });
    };
    expect(await verdictWith(key)).toMatchObject({ ok: true });
    expect(await verdictWith(undefined)).toMatchObject(refused('unsigned'));
    expect(await verdictWith(recorderKey().key)).toMatchObject(refused('signed by key'));
  });

  it('in another trusted log', async () => {
    const { log, check } = sealedRun();
    const other = new MemoryLog({ origin: 'log.example/other' });
    other.append({ recorder: 'ci', run: 'r.erasure-1', root: erasureBundle(RUN, [1]).root });
    const erasures = [{ ...unsealed, receipt: { text: other.receiptText(0) } }];
    const trust = [log.trust(), other.trust()];
    expect(await check([1], { erasures, trust, requireValues: true })).toMatchObject(
      refused('log.example/other'),
    );
  });

  it('while the log is unreachable, which is no evidence against the run', async () => {
    const { check } = sealedRun();
    const options = { erasures: [unsealed], log: unreachableLog, requireValues: true };
    expect(await check([1], options)).toMatchObject({
      standing: 'could_not_tell',
      code: 'erasure_unchecked',
    });
    expect(await check([1, 2], options)).toMatchObject({ standing: 'against', code: 'values_withheld' });
  });
});
