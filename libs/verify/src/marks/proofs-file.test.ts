import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { RECEIPT_EXTENSION, verifyReceipt } from '#anchor';
import { inspectBundle, memoryFiles } from '#bundle';
import { utf8 } from '#tlog';
import { logFilesOf, pad, staticFiles } from '../../../../test/support/log-files.js';
import { readerOf, unreachableLog } from '../../../../test/support/memory-log-reader.js';
import { witnessKey } from '../../../../test/support/memory-log.js';
import { OTHER_HASH, recorderKey, scene } from '../../../../test/support/verify-scene.js';
import { MirrorReader } from '../mirror/mirror-reader.js';
import { verifyRoot } from '../verify.js';
import { gatherMarkProofs } from './gather.js';
import { MARK_PROOFS_EXTENSION } from './proofs-file.js';

const file = (text) => ({ name: 'r.tlog-proof-marks', read: async () => utf8(text) });

/** A sealed run with a mark after each gap of other entries. `claim(events)` changes a mark. */
async function exported({ gaps = [3, 0, 9, 2], claim = (_events) => ({}), ...options } = {}, key?) {
  const run = scene({ bundle: { calls: Math.ceil(gaps.length / 2) }, ...options });
  const { log } = run;
  const { stateAt } = await inspectBundle(memoryFiles(run.bundle.files));
  for (const [events, gap] of gaps.entries()) {
    run.append({ recorder: 'ci', run: 'r', events, root: stateAt(events), ...claim(events) }, key);
    pad(log, gap);
  }
  const index = run.seal({ run: 'r' }, key);
  const gather = (reader = run.reader, size = index + 1) =>
    gatherMarkProofs(verifyReceipt(log.receipt(index, { size }), log.trust()), reader, log.trust());
  const receipt = run.receipt(index);
  const online = (text, more = {}) => run.verify({ receipt, markProofs: file(text), ...more });
  const offline = (text, more = {}) => online(text, { offline: true, ...more });
  return { ...run, index, gather, online, offline, text: await gather(), sealed: { receipt } };
}

const UNCHECKED = { standing: 'could_not_tell', code: 'marks_unavailable', marks: { checked: false } };

it("has a name that no run may have, and that is no receipt's", () => {
  expect(MARK_PROOFS_EXTENSION).toBe('.tlog-proof-marks');
  expect(MARK_PROOFS_EXTENSION).toContain(RECEIPT_EXTENSION);
});

it('checks every mark with no request, offline or not', async () => {
  const { text, offline, online, reader } = await exported();
  reader.requests = 0;
  for (const verify of [offline, online]) {
    expect(await verify(text, { requireMarks: true })).toMatchObject({
      ok: true,
      marks: { checked: true, count: 4, events: 3, source: 'proofs' },
      unchecked: [],
    });
  }
  expect(reader.requests).toBe(0);
});

it('is the same file under whatever checkpoints it was gathered, and fits any receipt of its seal', async () => {
  const gaps = fc.array(fc.nat(20), { minLength: 1, maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(gaps, fc.tuple(fc.nat(), fc.nat(), fc.nat()), async (gaps, [a, b, c]) => {
      const { log, index, text, gather, offline, receipt } = await exported({ gaps });
      pad(log, 40);
      const sizeAbove = (at, choice) => at + 1 + (choice % (log.size - at));
      const reader = readerOf(log, (at) => ({ size: sizeAbove(at, a) }));
      expect(await gather(reader, sizeAbove(index, b))).toBe(text);
      const verdict = await offline(text, { receipt: receipt(index, { size: sizeAbove(index, c) }) });
      expect(verdict).toMatchObject({ ok: true, marks: { checked: true, count: gaps.length } });
    }),
    { numRuns: 60, seed: 1 },
  );
});

it('outlives a receipt that is replaced by a cosigned one', async () => {
  const { log, index, text, offline, receipt } = await exported({ witnesses: [witnessKey('w')] });
  pad(log, 100);
  expect(await offline(text, { receipt: receipt(index) })).toMatchObject({
    witnessedTime: expect.any(String),
    marks: { checked: true },
  });
});

it('is gathered from a mirror too, and not at all for a run with no marks', async () => {
  const { log, text, gather } = await exported({ gaps: [300, 0, 300] });
  expect(await gather(new MirrorReader(logFilesOf(staticFiles(log)), log.trust()))).toBe(text);
  expect((await exported({ gaps: [] })).text).toBeUndefined();
  await expect(gather(unreachableLog)).rejects.toMatchObject({ code: 'log_unreachable' });
});

it.each([0, 2, 3])('fails a run that was rewritten after its mark %i', async (forged) => {
  const { text, offline } = await exported({
    claim: (events) => (events === forged ? { root: OTHER_HASH } : {}),
  });
  expect(await offline(text)).toMatchObject({
    standing: 'against',
    code: 'mark_off_chain',
    remedy: 'report_rewrite',
  });
});

it('does not let a forger put the mark that would fit in place of the logged one', async () => {
  const honest = await exported();
  const { text, offline } = await exported({ claim: (events) => (events === 1 ? { root: OTHER_HASH } : {}) });
  const root = /events 1\nroot (\w+)/.exec(honest.text)[1];
  for (const forged of [text.replace(OTHER_HASH, root), honest.text])
    expect(await offline(forged)).toMatchObject(UNCHECKED);
});

it('holds the marks to the demanded key', async () => {
  const { key, publicKey } = recorderKey();
  const { text, offline } = await exported({}, key);
  expect(await offline(text, { recorderKey: publicKey })).toMatchObject({ ok: true, unchecked: [] });
});

it('is read as people save it', async () => {
  const { text, offline } = await exported();
  for (const saved of [`\ufeff${text.replaceAll('\n', ' \r\n')}\r\n`, text.trim()])
    expect((await offline(saved)).marks.checked).toBe(true);
});

describe('a file that is of no use accuses nobody', () => {
  it('wherever it is cut off or changed', async () => {
    const { text, offline } = await exported({ gaps: [2, 1] });
    for (let at = 0; at < text.trim().length; at++) {
      const changed = `${text.slice(0, at)}${text[at] === '1' ? '2' : '1'}${text.slice(at + 1)}`;
      for (const damaged of [text.slice(0, at), changed])
        expect(await offline(damaged)).toMatchObject(UNCHECKED);
    }
  });

  it.each([
    ['reordered', ([head, a, b, ...rest]) => [head, b, a, ...rest], 'does not prove'],
    ['short of a mark', ([head, a, , ...rest]) => [head, a, ...rest], 'does not prove'],
    ['short of its end', (parts) => parts.slice(0, -1), 'ends before the mark at entry 0'],
    ['doubled', (parts) => [...parts, ...parts], "goes on past the run's first mark|does not prove"],
    [
      'for another seal',
      ([head, ...rest]) => [head.replace('seal 18', 'seal 9'), ...rest],
      'not made for this seal',
    ],
    ['a web page', () => ['<html>'], 'not in a format'],
  ])('%s, and the log makes up for it', async (_, change, cause) => {
    const { text, offline, online } = await exported();
    const damaged = change(text.split('\n\n')).join('\n\n');
    expect(await offline(damaged)).toMatchObject({ ...UNCHECKED, message: expect.stringMatching(cause) });
    expect(await online(damaged, { log: unreachableLog })).toMatchObject(UNCHECKED);
    const verdict = await online(damaged);
    expect(verdict).toMatchObject({ ok: true, notes: [expect.stringContaining('taken from the log')] });
    expect(verdict.marks).toEqual({ checked: true, count: 4, events: 3 });
  });

  it('if it cannot be read', async () => {
    const { offline } = await exported();
    const markProofs = { name: 'r', read: () => Promise.reject(new Error('EACCES')) };
    expect(await offline('', { markProofs })).toMatchObject(UNCHECKED);
  });

  it('but hides no rewrite from the log', async () => {
    const { online } = await exported({ claim: () => ({ root: OTHER_HASH }) });
    expect(await online('')).toMatchObject({ code: 'mark_off_chain' });
  });
});

it('requireMarks cannot tell where marks went unchecked, and asks nothing of a run with none', async () => {
  const { bundle, log, sealed, verify } = await exported();
  const demand = { requireMarks: true, offline: true };
  expect(await verify({ ...sealed, ...demand })).toMatchObject({ ...UNCHECKED, remedy: 'get_mark_proofs' });
  expect(await verifyRoot(bundle.root, { trust: log.trust(), ...sealed, ...demand })).toMatchObject(
    UNCHECKED,
  );
  await expect(verify({ ...demand, trust: undefined, unanchored: true })).rejects.toMatchObject({
    code: 'usage',
  });
  const none = await exported({ gaps: [] });
  expect(await none.verify({ ...none.sealed, ...demand })).toMatchObject({ ok: true });
});

it('takes no more room for each mark as a run grows', async () => {
  const { text } = await exported({ gaps: Array(1000).fill(3) });
  expect(text.length / 1000).toBeLessThan(320);
});
