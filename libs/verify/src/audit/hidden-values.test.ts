import { expect, it } from 'vitest';
import { OPENINGS_FILE } from '#bundle';
import { erasureBundle, given, hiddenBundle } from '../../../../test/support/hidden-scene.js';
import { logFilesOf, staticFiles } from '../../../../test/support/log-files.js';
import { FIRST_TIME } from '../../../../test/support/memory-log.js';
import { edited, recorderKey, scene } from '../../../../test/support/verify-scene.js';
import { LIBRARY_WORDING } from '../problems/wording.js';
import { auditBundles } from './audit.js';

const RUN = hiddenBundle();
const ERASURE = erasureBundle(RUN, [0, 1]);
const ERASED = { a: RUN.without(0, 1), 'a.erasure-1': ERASURE };

/** The run p/a, and a second later its erasure, unless that is null. */
function logged({ run = 'p/a', erasure = {} } = {}, key?) {
  const { log, append } = scene();
  const seal = ({ root, manifestHash: manifest }, claim, key) =>
    append({ recorder: 'ci', root, manifest, ...claim }, key);
  seal(RUN, { run }, key);
  if (erasure) seal(ERASURE, { run: 'p/a.erasure-1', ...erasure });
  const audit = (folders, { size = log.size, ...scope } = {}) =>
    auditBundles(
      Array.isArray(folders) ? folders : Object.entries(folders).map(([path, bundle]) => given(path, bundle)),
      {
        trust: log.trust(),
        log: logFilesOf(staticFiles(log, { size })),
        recorder: 'ci',
        wording: LIBRARY_WORDING,
        ...scope,
      },
    );
  return { log, seal, audit };
}

const rows = ({ runs }) => runs.map(({ status, bundle }) => `${status} ${bundle ?? '-'}`);

it('a run with all its values is genuine, and one with a false opening altered', async () => {
  const { audit } = logged({ erasure: null });
  expect(await audit({ a: RUN })).toMatchObject({
    ok: true,
    summary: { genuine: 1, erased: 0, withheld: 0 },
  });
  const files = edited(RUN.files, OPENINGS_FILE, (text) => text.replace('Ada', 'Eve'));
  expect(await audit({ a: { files } })).toMatchObject({ code: 'bad_opening', summary: { altered: 1 } });
});

it('an erased run fails unless that is allowed, and is then still said', async () => {
  const { audit } = logged();
  expect(await audit(ERASED)).toMatchObject({
    standing: 'against',
    code: 'values_erased',
    runs: [
      {
        status: 'erased',
        values: { shown: 2, withheld: 0, erased: 2 },
        erasures: [{ reason: 'request 17' }],
      },
      { status: 'genuine', erases: RUN.root },
    ],
  });
  expect(await audit(ERASED, { allowErased: true })).toMatchObject({
    ok: true,
    summary: { erased: 1, genuine: 1 },
    unchecked: [{ name: 'erased_runs', count: 1 }],
  });
});

it('takes an erasure once, however it is given', async () => {
  const { audit } = logged();
  const erasure = given('a.erasure-1', ERASURE);
  const run = given('a', ERASED.a, { erasures: [erasure] });
  for (const bundles of [[run], [run, erasure]])
    expect(rows(await audit(bundles))).toEqual(['erased a', 'genuine a.erasure-1']);
});

// oxfmt-ignore
it.each([
  ['lost more than its erasure names', {}, { ...ERASED, a: RUN.without(0, 1, 2) }, undefined],
  ['has an erasure that was never logged', { erasure: null }, ERASED, 'does not count'],
  ["has another recorder's erasure", { erasure: { recorder: 'other' } }, ERASED, 'does not count'],
  ['has an erasure under another name', { erasure: { run: 'p/b.erasure-1' } }, ERASED, 'another name'],
  ['has an erasure in a renamed folder', {}, { a: ERASED.a, x: ERASURE }, 'its folder is not named'],
  ['has an erasure whose bundle is gone', {}, { a: ERASED.a }, 'the log has the erasure p/a.erasure-1'],
])('a run that %s is withheld', async (_, options, folders, note) => {
  const report = await logged(options).audit(folders, { allowErased: true });
  expect(report.standing).toBe('against');
  expect(report.runs[0]).toMatchObject({ status: 'withheld', code: 'values_withheld' });
  expect(report.runs[0].notes).toEqual(note ? [expect.stringContaining(note)] : []);
});

it('holds an erasure to the demanded key, also outside the window', async () => {
  const { key, publicKey } = recorderKey();
  const scope = { recorderKey: publicKey, until: FIRST_TIME + 1, allowErased: true };
  expect(rows(await logged({}, key).audit(ERASED, scope))).toEqual(['withheld a', 'unanchored a.erasure-1']);
});

it('a window shows an erased run if the run or its erasure lies in it, and never excuses a withheld one', async () => {
  const { audit } = logged();
  expect(rows(await audit(ERASED, { until: FIRST_TIME + 1 }))).toEqual(['erased a']);
  expect(rows(await audit(ERASED, { since: FIRST_TIME + 1 }))).toEqual(['erased a', 'genuine a.erasure-1']);
  const later = { since: FIRST_TIME + 5000 };
  expect(await audit(ERASED, later)).toMatchObject({ ok: true, outside: [{ status: 'erased' }, {}] });
  expect(rows(await audit({ a: ERASED.a }, later))).toEqual(['withheld a']);
  expect(await audit({ 'a.erasure-1': ERASURE }, { since: FIRST_TIME + 1 })).toMatchObject({
    unchecked: [{ name: 'erasures', count: 1 }],
  });
});

it('an erasure of a run outside the window is said, though its folder is renamed or a replay has that root', async () => {
  const { seal, audit } = logged();
  const window = { since: FIRST_TIME + 1 };
  const said = { ok: true, unchecked: [{ name: 'erasures', count: 1 }] };
  expect(await audit({ x: ERASURE }, window)).toMatchObject(said);
  seal(RUN, { run: 'p/b' });
  expect(await audit({ 'a.erasure-1': ERASURE, b: RUN }, window)).toMatchObject(said);
});

it("counts an erased run's policy, and does not count its erasure as a run with none", async () => {
  const run = hiddenBundle('ab'.repeat(32));
  const erasure = erasureBundle(run, [0]);
  const { seal, audit } = logged({ erasure: null });
  seal(run, { run: 'q/a' });
  seal(erasure, { run: 'q/a.erasure-1' });
  const { policies } = await audit({ a: run.without(0), 'a.erasure-1': erasure }, { runPrefix: 'q' });
  expect(policies).toEqual([{ policyDigest: 'ab'.repeat(32), runs: 1 }]);
});

it('a prefix takes in the erasure of its run, even one whose name had no room', async () => {
  const long = logged({ run: `p/${'x'.repeat(190)}/a`, erasure: { run: undefined } });
  for (const { audit } of [logged(), long])
    expect(rows(await audit(ERASED, { runPrefix: 'p' }))).toEqual(['erased a', 'genuine a.erasure-1']);
});

it('cannot tell by a checkpoint from before the erasure', async () => {
  const { log, audit } = logged();
  const erasure = given('a.erasure-1', ERASURE, { receipt: { text: log.receiptText(1) } });
  const report = await audit([given('a', ERASED.a), erasure], { size: 1, allowErased: true });
  expect(report.standing).toBe('could_not_tell');
  expect(rows(report)).toEqual(['unknown a', 'unknown a.erasure-1']);
});

it('a disclosure withholds nothing beside its original, but does alone', async () => {
  const { audit } = logged({ erasure: null });
  const disclosure = RUN.without(2, 3);
  const both = await audit({ a: RUN, shown: disclosure });
  expect(rows(both)).toEqual(['genuine a', 'genuine shown']);
  expect(both.runs[1].notes).toContain('it lacks 2 values that another copy here shows');
  expect(rows(await audit({ shown: disclosure }))).toEqual(['withheld shown']);
  expect(rows(await audit({ a: RUN.without(3), shown: disclosure }))).toEqual([
    'withheld a',
    'withheld shown',
  ]);
});

it('points to a copy that still holds what was erased', async () => {
  const { runs } = await logged().audit({ ...ERASED, shown: RUN.without(2, 3) });
  expect(runs[0].status).toBe('erased');
  expect(runs[1].notes).toContainEqual(expect.stringContaining('2 values that this copy has not lost'));
});

it("one run's erasure does not excuse its replay", async () => {
  const { seal, audit } = logged();
  seal(RUN, { run: 'p/b' });
  expect(rows(await audit({ ...ERASED, b: ERASED.a }))).toEqual([
    'erased a',
    'genuine a.erasure-1',
    'withheld b',
  ]);
});
