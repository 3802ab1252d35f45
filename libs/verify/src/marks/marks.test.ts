import { describe, expect, it } from 'vitest';
import { inspectBundle, memoryFiles } from '#bundle';
import { readerOf, unreachableLog } from '../../../../test/support/memory-log-reader.js';
import { MemoryLog, witnessKey } from '../../../../test/support/memory-log.js';
import { OTHER_HASH, recorderKey, scene, statuses } from '../../../../test/support/verify-scene.js';
import { MARK_CONCURRENCY } from './fetcher.js';
import { verifyRoot } from '../verify.js';

/** A run of 4 events, unless the options say otherwise. `close` seals it, and gives the options that hold its receipt. */
async function markedRun(options = {}) {
  const run = scene(options);
  const { stateAt } = await inspectBundle(memoryFiles(run.bundle.files));
  const mark = (events, claim = {}, key) =>
    run.append({ recorder: 'ci', run: 'r', events, root: stateAt(events) ?? OTHER_HASH, ...claim }, key);
  const close = (claim = {}, key) => ({
    receipt: run.receipt(run.seal({ run: 'r', ...claim }, key)),
  });
  return { ...run, mark, close };
}

it('proves each mark and finds it on the chain, in whatever order they were logged', async () => {
  const { mark, close, verify } = await markedRun();
  for (const events of [0, 4, 2]) mark(events);
  expect(await verify(close())).toMatchObject({ ok: true, marks: { checked: true, count: 3, events: 4 } });
});

it.each([0, 1, 3])('fails a sealed forgery whose chain leaves the mark after %i events', async (forged) => {
  const { mark, close, verify } = await markedRun();
  for (const events of [0, 1, 3]) mark(events, events === forged ? { root: OTHER_HASH } : {});
  const verdict = await verify(close());
  expect(verdict).toMatchObject({ standing: 'against', code: 'mark_off_chain', marks: { checked: false } });
  expect(verdict.message).toContain(`after ${forged} events`);
});

it("fails a mark past the bundle's last event", async () => {
  const { mark, close, verify } = await markedRun();
  mark(5);
  expect(await verify(close())).toMatchObject({ standing: 'against', code: 'mark_past_end' });
});

it('cannot tell when marks cannot be fetched; offline, it says that they went unchecked', async () => {
  const { log, reader, mark, close, verify } = await markedRun();
  mark(0);
  const sealed = close();
  for (const unusable of [unreachableLog, undefined, readerOf(log.fork(0)), readerOf(log.fork(1))]) {
    expect(await verify({ ...sealed, log: unusable })).toMatchObject({
      standing: 'could_not_tell',
      code: 'marks_unavailable',
    });
  }
  const verdict = await verify({ ...sealed, offline: true });
  expect(verdict).toMatchObject({ ok: true, marks: { checked: false } });
  expect(verdict.checks.at(-1).summary).toContain('unchecked');
  expect(reader.requests).toBe(0);
});

it('says that the marks of a bare root went unchecked', async () => {
  const { bundle, log, mark, close } = await markedRun();
  mark(0);
  const verdict = await verifyRoot(bundle.root, { trust: log.trust(), ...close() });
  expect(verdict).toMatchObject({ ok: true, marks: { checked: false } });
});

describe('previous', () => {
  it.each([
    ['the entry itself', () => 0],
    ['a later entry', () => 1],
    ["another run's mark", ({ mark }) => mark(0, { run: 'other' })],
    ["another recorder's mark", ({ mark }) => mark(0, { recorder: 'other' })],
    ['a seal', ({ seal }) => seal({ run: 'r' })],
    ['a slot that is filled twice', ({ mark }) => (mark(1), mark(1))],
  ])('may not lead to %s', async (_, previous) => {
    const run = await markedRun();
    const verdict = await run.verify(run.close({ previous: previous(run) }));
    expect(verdict).toMatchObject({ standing: 'against', code: 'log_misbehaved' });
  });

  it('is followed whatever the listing hides or adds', async () => {
    const { log, reader, mark, close, verify } = await markedRun();
    mark(0, { root: OTHER_HASH });
    const stranger = mark(0, { run: 'other' });
    mark(1);
    mark(2);
    const lying = {
      ...reader,
      listEntries: async () => ({ entries: [{ index: stranger, entry: log.entry(stranger) }] }),
    };
    expect(await verify({ ...close(), log: lying })).toMatchObject({ code: 'mark_off_chain' });
  });
});

describe("a mark's checkpoint", () => {
  it("may be older or newer than the seal's, and needs no witnesses of its own", async () => {
    const { log, mark, close, seal, verify } = await markedRun({ witnesses: [witnessKey('w')] });
    mark(0);
    mark(1);
    const sealed = close();
    seal({ root: OTHER_HASH });
    const reader = readerOf(log, (index) => ({ size: index === 0 ? 1 : 4, cosigners: [] }));
    expect(statuses(await verify({ ...sealed, log: reader })).marks).toBe('passed');
  });

  it.each([2, 3])(
    'may not be from a fork of size %i, where a harmless mark stands in its place',
    async (size) => {
      const { bundle, log, mark, close, verify } = await markedRun();
      const fork = log.fork();
      mark(4, { root: OTHER_HASH });
      const sealed = close();
      while (fork.size < size) fork.append({ recorder: 'ci', run: 'r', events: 4, root: bundle.root });
      expect(await verify({ ...sealed, log: readerOf(fork) })).toMatchObject({
        standing: 'against',
        code: 'bad_consistency_proof',
      });
    },
  );

  it('may not be from another trusted log', async () => {
    const { log, mark, close, verify } = await markedRun();
    const other = new MemoryLog({ origin: 'log.example/other' });
    other.append(log.entry(mark(0)));
    const trust = { ...log.trust(), logs: [...log.trust().logs, ...other.trust().logs] };
    expect(await verify({ ...close(), trust, log: readerOf(other) })).toMatchObject({
      code: 'marks_unavailable',
    });
  });
});

it('with a recorder key, fails an unsigned mark and notes one from another key', async () => {
  const { key, publicKey } = recorderKey();
  const unsigned = await markedRun();
  unsigned.mark(0);
  expect(await unsigned.verify({ ...unsigned.close({}, key), recorderKey: publicKey })).toMatchObject({
    code: 'unsigned_entry',
  });

  const rotated = await markedRun();
  rotated.mark(0, {}, recorderKey().key);
  const verdict = await rotated.verify({ ...rotated.close({}, key), recorderKey: publicKey });
  expect(verdict).toMatchObject({ ok: true, notes: [expect.stringContaining('another key')] });
});

it('fetches thousands of marks once each, a bounded number at a time', async () => {
  const { reader, mark, close, verify } = await markedRun({ bundle: { calls: 1250 } });
  for (let events = 0; events < 2500; events++) mark(events);
  expect(await verify(close())).toMatchObject({ ok: true, marks: { count: 2500 } });
  expect(reader.peak).toBe(MARK_CONCURRENCY);
  expect(reader.requests).toBe(2500 + 3);
});

it.each([
  ['its cosignatures', [witnessKey('w')], 'against'],
  ['the present', [], 'could_not_tell'],
])('reports a mark that is dated after %s, though the seal is not', async (_name, witnesses, standing) => {
  const { mark, close, verify } = await markedRun({ witnesses });
  mark(0, { time: Date.now() + 86_400_000 });
  const verdict = await verify(close({ time: Date.UTC(2026, 0, 1) }));
  expect(verdict).toMatchObject({
    standing,
    code: 'time_ahead',
    message: expect.stringContaining('entry 0'),
  });
});

it('takes marks under any of the demanded keys, and says so of those under another', async () => {
  const [old, current] = [recorderKey(), recorderKey()];
  const { mark, close, verify } = await markedRun();
  mark(0, {}, old.key);
  const sealed = close({}, current.key);
  expect(await verify({ ...sealed, recorderKey: [old.publicKey, current.publicKey] })).toMatchObject({
    ok: true,
    unchecked: [],
  });
  expect(await verify({ ...sealed, recorderKey: current.publicKey })).toMatchObject({
    ok: true,
    unchecked: [{ name: 'mark_keys' }],
  });
});
