import { describe, expect, it } from 'vitest';
import { signStatement } from '#anchor';
import { BundleError, hashFile, inspectBundle, memoryFiles } from '#bundle';
import { logFilesOf, pad, staticFiles } from '../../../../test/support/log-files.ts';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { FIRST_TIME, MemoryLog, witnessKey } from '../../../../test/support/memory-log.ts';
import { edited, OTHER_HASH, recorderKey } from '../../../../test/support/verify-scene.ts';
import { LIBRARY_WORDING } from '../problems/wording.js';
import { auditBundles } from './audit.js';

const [A, B, C] = [1, 2, 3].map((seed) => buildBundle({ seed }));
/** The root of A, with another manifest. */
const A2 = buildBundle({ seed: 1, agent: 'another-agent' });
const change = (bundle, name, rewrite) => ({ files: edited(bundle.files, name, rewrite) });
const tampered = (bundle) => change(bundle, 'agent_trace.json', (text) => text.replace('is next', 'is last'));

function scene(options) {
  const log = new MemoryLog(options);
  const claim = (run, { root, manifestHash }) => ({ recorder: 'ci', run, root, manifest: manifestHash });
  const audit = (folders, { files = staticFiles(log), ...scope } = {}) => {
    const bundles = Object.entries(folders).map(
      ([path, { files, receipt, open = () => memoryFiles(files) }]) => ({
        path,
        segments: path.split('/'),
        open,
        receipt: receipt && { text: receipt },
      }),
    );
    return auditBundles(bundles, {
      trust: log.trust(),
      log: logFilesOf(files),
      recorder: 'ci',
      wording: LIBRARY_WORDING,
      ...scope,
    });
  };
  return {
    log,
    claim,
    audit,
    seal: (run, bundle, more = {}) => log.append({ ...claim(run, bundle), ...more }),
    mark: async (run, bundle, ...counts) => {
      const { stateAt } = await inspectBundle(memoryFiles(bundle.files));
      for (const events of counts) log.append({ recorder: 'ci', run, events, root: stateAt(events) });
    },
    rows: async (folders, scope) => lines(await audit(folders, scope)),
  };
}

const lines = ({ runs }) => runs.map(({ status, run, bundle }) => `${status} ${run ?? '-'} ${bundle ?? '-'}`);

describe('matches bundles to runs', () => {
  const unparsable = change(A, 'meta.json', () => '{');
  // oxfmt-ignore
  it.each([
    ['by name', { 'p/a': A, 'p/b': B }, { a: A, b: B }, ['genuine p/a a', 'genuine p/b b']],
    ['renamed', { 'p/a': A }, { x: A }, ['genuine p/a x']],
    ['identical, one gone', { 'p/a': A, 'p/b': A }, { b: A }, ['missing p/a -', 'genuine p/b b']],
    ['identical, renamed, one gone', { 'p/a': A, 'p/b': A }, { x: A }, ['genuine p/a x', 'missing p/b -']],
    ['identical, one gone, one copied', { 'p/a': A, 'p/b': A }, { a: A, 'old/a': A }, ['genuine p/a a', 'genuine p/a old/a', 'missing p/b -']],
    ['of one root, renamed', { 'p/a': A, 'p/b': A2 }, { x: A2, y: A }, ['genuine p/a y', 'genuine p/b x']],
    ['swapped', { 'p/a': A, 'p/b': B }, { a: B, b: A }, ['altered p/a a', 'altered p/b b']],
    ['swapped within a root', { 'p/a': A, 'p/b': A2 }, { a: A2, b: A }, ['altered p/a a', 'altered p/b b']],
    ['swapped between folders', { 'mon/a': A, 'tue/a': B }, { 'mon/a': B, 'tue/a': A }, ['altered mon/a mon/a', 'altered tue/a tue/a']],
    ['overwritten by a neighbour', { 'p/a': A, 'p/b': B }, { a: B, b: B }, ['altered p/a a', 'genuine p/b b']],
    ['forged', { 'p/a': A }, { a: C }, ['altered p/a a']],
    ['forged and sealed anew', { 'p/a': A, x: C }, { a: C }, ['altered p/a a', 'missing x -']],
    ['forged beside the original', { 'p/a': A }, { a: C, x: A }, ['altered p/a a', 'genuine p/a x']],
    ['edited and renamed', { 'p/a': A }, { x: tampered(A) }, ['altered p/a x']],
    ['unparsable and renamed', { 'p/a': A }, { x: unparsable }, ['altered p/a x']],
    ['with only its stated root left', { 'p/a': A }, { x: change(A, 'witness_manifest.json', () => '') }, ['altered p/a x']],
    ['with a new manifest, renamed', { 'p/a': A }, { x: A2 }, ['altered p/a x']],
    ['never anchored', { 'p/a': A }, { a: A, x: C, y: A2 }, ['genuine p/a a', 'unanchored - x', 'unanchored - y']],
    ['edited and never anchored', {}, { x: tampered(C) }, ['altered - x']],
    ['all gone', { 'p/a': A }, {}, ['missing p/a -']],
  ])('%s', async (_name, sealed, folders, expected) => {
    const { seal, audit } = scene();
    for (const [run, bundle] of Object.entries(sealed)) seal(run, bundle);
    const report = await audit(folders);
    expect(lines(report)).toEqual(expected);
    expect(report.standing).toBe(expected.every((row) => row.startsWith('genuine')) ? 'holds' : 'against');
  });

  it('by the receipt beside a renamed forgery', async () => {
    const { log, seal, rows } = scene();
    expect(await rows({ x: { ...C, receipt: log.receiptText(seal('p/a', A)) } })).toEqual(['altered p/a x']);
  });

  it('with unnamed seals, with or without a manifest', async () => {
    const { seal, audit } = scene();
    seal(undefined, A, { manifest: undefined });
    seal(undefined, A);
    seal(undefined, B);
    const report = await audit({ x: A, y: A2 });
    expect(lines(report)).toEqual(['genuine - y', 'genuine - x', 'missing - -']);
    expect(report.runs.map(({ covers }) => covers)).toEqual(['root', 'bundle', undefined]);
  });

  it('with a bundle that was sealed both with and without a name', async () => {
    const { seal, rows } = scene();
    seal(undefined, A);
    seal('a', A);
    expect(await rows({ a: A })).toEqual(['genuine - a', 'genuine a a']);
  });
});

it('cannot tell of a bundle that the system will not read, and does not call its run missing', async () => {
  const { seal, audit } = scene();
  seal('a', A);
  const open = () => {
    throw new BundleError('unreadable', 'permission denied');
  };
  const report = await audit({ a: { open } });
  expect([lines(report), report.standing]).toEqual([['unknown a a'], 'could_not_tell']);
});

describe('marks', () => {
  const [long, short] = [5, 3].map((calls) => buildBundle({ seed: 1, calls }));

  it('expose a run that was rewritten or cut short before its seal', async () => {
    const { seal, mark, audit } = scene();
    await mark('a', A, 0, 2);
    await mark('b', A, 0);
    await mark('c', long, 9);
    for (const [run, bundle] of Object.entries({ a: A, b: B, c: short })) seal(run, bundle);
    const { runs } = await audit({ a: A, b: B, c: short });
    expect(runs.map(({ code }) => code)).toEqual([undefined, 'mark_off_chain', 'mark_past_end']);
  });

  it("are compared with an open run's bundle, which may end before them", async () => {
    const { mark, rows } = scene();
    await mark('a', long, 0, 2, 9);
    await mark('b', B, 0, 2);
    await mark('c', C, 0, 2);
    await mark('d', A, 0);
    expect(await rows({ a: short, b: buildBundle({ seed: 9 }), x: C, y: A })).toEqual([
      'open a a',
      'altered b b',
      'open c x',
      'open d -',
      'unanchored - y',
    ]);
  });
});

describe('the scope', () => {
  it('takes a prefix as whole segments, and counts no seal outside it', async () => {
    const { seal, audit } = scene();
    seal('p/a', A);
    seal('p2/b', B);
    seal('q/c', C);
    seal('p/b', B, { recorder: 'ci2' });
    const report = await audit({ a: A, c: C }, { runPrefix: ' p/ ', recorder: 'CI' });
    expect(lines(report)).toEqual(['genuine p/a a', 'unanchored - c']);
    expect(report.runs[1].message).toContain('run ci/q/c was sealed');
  });

  it('leaves out the runs before `since` and from `until` on, but no altered bundle', async () => {
    const { seal, audit, rows } = scene();
    for (const [run, bundle] of Object.entries({ a: A, b: B, c: C })) seal(run, bundle);
    const window = { since: FIRST_TIME + 1000, until: FIRST_TIME + 2000 };
    const report = await audit({ b: B, x: C }, window);
    expect(report).toMatchObject({ ok: true, runs: [{ run: 'b' }], outside: [{ run: 'c', bundle: 'x' }] });
    expect(await rows({ a: tampered(A) }, window)).toEqual(['altered a a', 'missing b -']);
  });

  it('demands a recorder key', async () => {
    const { log, seal, claim, audit } = scene();
    const [ours, theirs] = [recorderKey(), recorderKey()];
    seal('a', A, { signature: signStatement(log.origin, claim('a', A), ours.key) });
    seal('b', B, { signature: signStatement(log.origin, claim('b', B), theirs.key) });
    seal('c', C);
    const { runs } = await audit({ a: A, b: B, c: C }, { recorderKey: ours.publicKey });
    expect(runs.map(({ code }) => code)).toEqual([undefined, 'wrong_recorder_key', 'unsigned_entry']);
  });

  it.each([{ since: 2, until: 2 }, { runPrefix: '/' }, { recorder: 'nobody' }])(
    'refuses %o',
    async (scope) => {
      const { seal, audit } = scene();
      seal('a', A);
      await expect(audit({}, scope)).rejects.toMatchObject({ code: 'usage' });
    },
  );
});

describe('a log', () => {
  const mark = { recorder: 'ci', run: 'b', events: 0, root: OTHER_HASH };
  it.each([
    ['sealed twice', ({ seal }) => seal('a', B)],
    ['marked twice', ({ log }) => [log.append(mark), log.append(mark)]],
    ['after its seal', ({ log }) => log.append({ ...mark, run: 'a' })],
    ['previous mark', ({ log, seal }) => [log.append(mark), seal('b', B, { previous: undefined })]],
    ['dated before', ({ seal }) => seal('b', B, { time: 1 })],
    ['malformed', ({ log }) => log.appendRaw('holdfast/entry/v1\nrecorder ci\n')],
    [
      'signature',
      ({ log, seal, claim }) =>
        seal('b', B, { signature: signStatement(log.origin, claim('c', B), recorderKey().key) }),
    ],
  ])('is caught lying: %s', async (cause, lie) => {
    const made = scene();
    made.seal('a', A);
    lie(made);
    expect(await made.audit({ a: A })).toMatchObject({
      standing: 'against',
      code: 'log_misbehaved',
      message: expect.stringContaining(cause),
    });
  });

  it('is caught by a receipt from a fork', async () => {
    const { log, seal, claim, audit } = scene();
    const fork = log.fork();
    seal('a', A);
    const receipt = fork.receiptText(fork.append(claim('b', B)));
    expect((await audit({ a: A, b: { ...B, receipt } })).message).toContain('forked');
  });

  it('that is behind a receipt leaves the audit unable to tell', async () => {
    const { log, seal, mark, audit } = scene();
    seal('a', A);
    await mark('b', B, 0);
    const files = staticFiles(log);
    const report = await audit(
      { a: A, b: { ...B, receipt: log.receiptText(seal('b', B)) }, c: C },
      { files },
    );
    expect(lines(report)).toEqual(['genuine a a', 'unknown b b', 'unknown - c']);
    expect(report).toMatchObject({
      standing: 'could_not_tell',
      code: 'stale_checkpoint',
      checkpoint: { size: 2 },
    });
  });

  it('must meet the quorum, whose time is reported', async () => {
    const { log, seal, audit } = scene({ witnesses: [witnessKey('w.example')] });
    seal('a', A);
    expect((await audit({ a: A })).checkpoint.witnessedTime).toBe('2026-01-01T00:00:00.000Z');
    const files = staticFiles(log, { cosigners: [] });
    await expect(audit({ a: A }, { files })).rejects.toMatchObject({ code: 'quorum_not_met' });
  });

  it("cannot hide a run by changing its recorder's name in a tile", async () => {
    const { log, seal, audit } = scene();
    seal('a', A);
    const files = staticFiles(pad(log, 300));
    const bytes = files.get('tile/entries/000');
    bytes[Buffer.from(bytes).indexOf('recorder ci') + 9] ^= 1;
    await expect(audit({ b: B }, { files })).rejects.toMatchObject({ code: 'bad_tile', index: 0 });
  });

  it.each([
    ['tile/0/000', 1],
    ['tile/0/001.p/44', 257],
  ])('is caught with a bit flipped in %s, at index %i', async (path, index) => {
    const { log, audit } = scene();
    const files = staticFiles(pad(log, 300));
    files.get(path)[40] ^= 1;
    await expect(audit({ a: A }, { files })).rejects.toMatchObject({ code: 'bad_tile', index });
  });
});

it('sorts 500 bundles among the entries of others, and counts their policies', async () => {
  const { log, seal, audit } = scene();
  const folders = {};
  for (let i = 0; i < 502; i++) {
    const bundle = buildBundle({ seed: i, policy: i % 5 === 0 ? undefined : 'rules' });
    if (i !== 7) seal(`p/run-${i}`, bundle);
    if (i < 500) folders[i % 2 ? `run-${i}` : `moved-${i}`] = i === 8 || i === 9 ? tampered(bundle) : bundle;
    pad(log, 3);
  }
  const { summary, policies } = await audit(folders, { runPrefix: 'p' });
  expect(summary).toEqual({ genuine: 497, altered: 2, unanchored: 1, missing: 2, open: 0, unknown: 0 });
  expect(policies).toEqual([
    { policyDigest: hashFile('rules'), runs: 397 },
    { policyDigest: null, runs: 100 },
  ]);
});

describe('a log whose clock ran ahead', () => {
  const DAY = 86_400_000;
  const ahead = Date.now() + 365 * DAY;
  const window = { since: FIRST_TIME, until: FIRST_TIME + DAY };
  const other = { recorder: 'other' };

  it.each([
    ["the recorder's own entry", [['a', A, { time: ahead }]]],
    [
      "another's, which drags the recorder's along",
      [
        ['x', B, { ...other, time: ahead }],
        ['a', A],
      ],
    ],
    [
      "another's, at the end",
      [
        ['a', A],
        ['x', B, { ...other, time: ahead }],
      ],
    ],
    [
      "another's, in the middle",
      [
        ['x', B, { ...other, time: ahead }],
        ['a', A, { time: FIRST_TIME }],
      ],
    ],
  ])('is not OK, with a window or without: %s', async (_name, seals) => {
    const { seal, audit } = scene();
    for (const [run, bundle, more] of seals) seal(run, bundle, more);
    for (const scope of [window, {}]) {
      const report = await audit({ a: A }, scope);
      expect(report).toMatchObject({ ok: false, standing: 'could_not_tell', code: 'time_ahead' });
      expect(report.message).toContain("this machine's clock");
    }
  });

  it('fails by its cosignatures, or by those of a receipt once the date has passed', async () => {
    const witness = witnessKey('w');
    const { log, seal, audit } = scene({ witnesses: [witness] });
    const index = seal('a', A, { time: FIRST_TIME + 30 * DAY });
    const then = { cosigners: [{ key: witness, time: FIRST_TIME / 1000 }] };
    const files = staticFiles(log).set('checkpoint', new TextEncoder().encode(log.checkpoint(then)));
    const failure = { standing: 'against', code: 'time_ahead' };
    expect(await audit({ a: A }, { ...window, files })).toMatchObject(failure);
    expect(await audit({ a: { ...A, receipt: log.receiptText(index, then) } }, window)).toMatchObject(
      failure,
    );
  });
});

describe('what an audit left unchecked', () => {
  const names = ({ ok, unchecked }) => ok && unchecked.map(({ name }) => name);
  const later = FIRST_TIME + 3_600_000;

  it('is nothing, as a rule', async () => {
    const { seal, audit } = scene();
    seal('a', A);
    expect(names(await audit({ a: A }))).toEqual([]);
  });

  it('is every run, if the window holds none', async () => {
    const { seal, audit } = scene();
    seal('a', A);
    expect(names(await audit({ a: A }, { since: later }))).toEqual(['runs']);
  });

  it('is the end of a window that the checkpoint does not reach, and one that it misses is no pass', async () => {
    const { seal, audit } = scene({ witnesses: [witnessKey('w')] });
    seal('a', A);
    expect(names(await audit({ a: A }, { until: later }))).toEqual(['entries']);
    expect(await audit({ a: A }, { since: later })).toMatchObject({ ok: false, code: 'stale_checkpoint' });
  });

  it('is the rest of a log that a receipt shows to be longer', async () => {
    const { log, seal, audit } = scene();
    seal('a', A);
    const files = staticFiles(log);
    seal('b', B);
    expect(names(await audit({ a: { ...A, receipt: log.receiptText(0) } }, { files }))).toEqual(['entries']);
  });

  it('is the witnesses that another trust file demands', async () => {
    const { log, seal, audit } = scene();
    seal('a', A);
    const strict = new MemoryLog({ key: log.key, witnesses: [witnessKey('w')] }).trust();
    expect(names(await audit({ a: A }, { trust: [strict, log.trust()] }))).toEqual(['witnesses']);
  });

  it('is the files that a seal does not cover', async () => {
    const { seal, audit } = scene();
    seal('a', A, { manifest: undefined });
    seal('b', B);
    expect(names(await audit({ a: A, b: change(B, 'approval.txt', () => 'yes') }))).toEqual([
      'files',
      'unlisted',
    ]);
  });

  it('is the marks under a key that was not given, until it is', async () => {
    const { log, claim, audit } = scene();
    const [old, current] = [recorderKey(), recorderKey()];
    const { stateAt } = await inspectBundle(memoryFiles(A.files));
    const append = (made, { key }) =>
      log.append({ ...made, signature: signStatement(log.origin, made, key) });
    append({ recorder: 'ci', run: 'a', events: 0, root: stateAt(0) }, old);
    append(claim('a', A), current);
    expect(names(await audit({ a: A }, { recorderKey: current.publicKey }))).toEqual(['mark_keys']);
    append(claim('b', B), old);
    expect(names(await audit({ a: A, b: B }, { recorderKey: [old.publicKey, current.publicKey] }))).toEqual(
      [],
    );
  });
});

it('cannot judge a run whose sealing was cut off, but a journal excuses no run that the log has sealed', async () => {
  const { seal, rows } = scene();
  const files = edited(A.files, 'journal.jsonl', () => '{}');
  files.delete('witness_manifest.json');
  expect(await rows({ a: { files } })).toEqual(['unknown - a']);
  seal('a', A);
  expect(await rows({ a: { files } })).toEqual(['altered a a']);
});
