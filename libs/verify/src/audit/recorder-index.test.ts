import fc from 'fast-check';
import { expect, it } from 'vitest';
import { memoryFiles } from '#bundle';
import { concatBytes } from '#tlog';
import { SEED } from '../../../../test/support/fuzz.ts';
import { logFilesOf, pad, staticFiles } from '../../../../test/support/log-files.ts';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { FIRST_TIME, MemoryLog, witnessKey } from '../../../../test/support/memory-log.ts';
import { LIBRARY_WORDING } from '../problems/wording.js';
import { auditBundles } from './audit.js';

const BUNDLES = [1, 2, 3].map((seed) => buildBundle({ seed }));
const HOUR = 3_600_000;

class MemoryStore {
  bytes;
  faults = [];
  load = () => this.bytes;
  save = (_origin, parts) => void (this.bytes = concatBytes(...parts));
  onSetAside = (_origin, fault) => void this.faults.push(fault);
}

/** The report, or the error. Bundle `i` lies in the folder `r<i>`. */
function audit(log, { files = logFilesOf(staticFiles(log)), held = [0], ...options } = {}) {
  const given = held.map((i) => ({
    path: `r${i}`,
    segments: [`r${i}`],
    open: () => memoryFiles(BUNDLES[i].files),
  }));
  const scope = { trust: log.trust(), recorder: 'ci', wording: LIBRARY_WORDING, ...options };
  // The one member in which a report may differ from that of a full scan.
  return auditBundles(given, { ...scope, log: files }).then(
    (report) => ({ ...report, indexedEntries: undefined }),
    ({ code, message }) => ({ code, message }),
  );
}

function seal(log, i, run = `p/r${i}`, recorder = 'ci') {
  log.append({ recorder, run, root: BUNDLES[i].root, manifest: BUNDLES[i].manifestHash });
  return log;
}

/** Two runs, of which the audits hold only the first, and an index of both. */
async function indexed(options) {
  const log = pad(seal(pad(seal(pad(new MemoryLog(options), 3), 0), 600), 1), 300);
  const index = new MemoryStore();
  await audit(log, { index });
  return { log, index };
}

it('gives the report of a full scan or finds a conflict, however the log grows and whatever is selected', async () => {
  const run = fc.constantFrom('p/r0', 'p/r1', 'p/r2', 'q/r0', 'q/r1');
  const step = (weight, ...parts) => ({ weight, arbitrary: fc.tuple(...parts) });
  const steps = fc.oneof(
    step(8, fc.constant(pad), fc.oneof(fc.nat(300), fc.constantFrom(254, 255, 256))),
    step(
      6,
      fc.constant(seal),
      fc.nat(2),
      fc.option(run, { nil: undefined }),
      fc.constantFrom('ci', 'ci', 'ci2'),
    ),
    step(2, fc.constant(markMany), run, fc.constantFrom(1, 2, 300)),
    step(2, fc.constant(fillBundle)),
    step(1, fc.constant(appendMalformed), fc.constantFrom('ci', 'other')),
    step(1, fc.constant(sealAtOffset), fc.constantFrom(-HOUR, HOUR)),
  );
  const time = fc.option(
    fc.nat(900).map((seconds) => FIRST_TIME + 1000 * seconds),
    { nil: undefined, freq: 2 },
  );
  const round = fc.record({
    steps: fc.array(steps, { minLength: 1, maxLength: 6 }),
    view: fc.constantFrom('newest', 'newest', 'newest', 'newest', 'older', 'forked', 'witnessed early'),
    scope: fc.record({
      held: fc.oneof(fc.constant([0]), fc.subarray([0, 1, 2])),
      runPrefix: fc.constantFrom(undefined, 'p', 'q'),
      since: time,
    }),
  });
  const seen = new Set();
  const property = fc.asyncProperty(fc.array(round, { minLength: 3, maxLength: 5 }), async (rounds) => {
    const [key, index] = [witnessKey('witness'), new MemoryStore()];
    const log = seal(new MemoryLog({ witnesses: [key] }), 0);
    for (const { steps, view, scope } of rounds) {
      for (const [take, ...args] of steps) take(log, ...args);
      const shown = view === 'forked' ? pad(new MemoryLog(log), log.size) : log;
      const cosigners = view === 'witnessed early' ? [{ key, time: FIRST_TIME / 1000 }] : undefined;
      const served = staticFiles(shown, { size: view === 'older' ? log.size >> 1 : log.size, cosigners });
      const files = logFilesOf(served);
      const before = index.bytes;
      index.faults = [];
      const report = await audit(log, { ...scope, files, index });
      const full = await audit(log, { ...scope, files: logFilesOf(served) });
      if (index.faults.includes('ahead') || index.faults.includes('forked')) {
        expect(report).toMatchObject({ ok: false, runs: full.runs ?? [] });
        expect(index.bytes).toBe(before);
        // Or no later round would use an index.
        index.bytes = undefined;
      } else expect(report).toEqual(full);
      if (served.has('tile/entries/001') && !files.reads.includes('tile/entries/000')) seen.add('used');
      for (const each of [report.standing, ...index.faults]) seen.add(each);
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: 40 });
  expect([...seen]).toEqual(
    expect.arrayContaining(['used', 'holds', 'against', 'ahead', 'forked', 'misdated']),
  );
  expect(seen).not.toContain('damaged');
});

function markMany(log, run, count) {
  for (let i = 0; i < count; i++)
    log.append({ recorder: 'ci', run, events: log.size, root: BUNDLES[0].root });
}

function fillBundle(log) {
  pad(log, 256 - (log.size % 256));
}

function appendMalformed(log, recorder) {
  log.appendRaw(`holdfast/entry/v1\ntime ${'9'.repeat(400)}\nrecorder ${recorder}\n`);
}

/** The log's clock is unmoved by it. */
function sealAtOffset(log, offset) {
  const { time } = log;
  log.append({ recorder: offset < 0 ? 'ci' : 'other', root: BUNDLES[2].root, time: time + offset });
  log.time = time;
}

it('reads no bundle that was full at the last audit', async () => {
  const { log, index } = await indexed();
  const files = logFilesOf(staticFiles(pad(seal(log, 2), 200)));
  const { runs } = await audit(log, { files, index });
  expect(runs.map(({ status }) => status)).toEqual(['genuine', 'missing', 'missing']);
  expect(new Set(files.reads.filter((path) => path.startsWith('tile/entries')))).toEqual(
    new Set(['tile/entries/003', 'tile/entries/004.p/82']),
  );
});

it('proves entries under each tile of the level above', async () => {
  const log = pad(seal(pad(seal(new MemoryLog(), 0), 256 * 257), 1), 256);
  const [files, index] = [logFilesOf(staticFiles(log)), new MemoryStore()];
  const first = await audit(log, { files, index });
  expect(await audit(log, { files, index })).toEqual(first);
  expect(first.summary).toMatchObject({ genuine: 1, missing: 1 });
  expect(index.faults).toEqual([]);
});

it('believes no entry or hash of an index, even from its own store', async () => {
  const { log, index } = await indexed();
  const files = logFilesOf(staticFiles(log));
  const [expected, whole] = [await audit(log, { files }), index.bytes];
  // The records follow the tree's size and hash, and the latest time.
  for (let at = 8 + 32 + 8; at < whole.length; at += 7) {
    index.bytes = whole.with(at, whole[at] ^ 1);
    index.faults = [];
    expect(await audit(log, { files, index })).toEqual(expected);
    expect(index.faults).toEqual(['damaged']);
  }
});

it('takes no log for a fork of the empty tree', async () => {
  const [log, index] = [new MemoryLog(), new MemoryStore()];
  await audit(log, { index });
  expect(index.bytes).toBeDefined();
  expect(await audit(seal(log, 0), { index })).toMatchObject({ ok: true });
});

it('is not talked out of a fork by a tile that is refused once', async () => {
  const { log, index } = await indexed();
  const before = index.bytes;
  const fork = pad(log.fork(300), 900);
  const served = logFilesOf(staticFiles(fork));
  const refused = new Set(['tile/0/003']);
  const files = { ...served, read: async (path) => (refused.delete(path) ? undefined : served.read(path)) };
  expect(await audit(fork, { files, index })).toMatchObject({ code: 'missing_tile' });
  expect(index.bytes).toBe(before);
  expect(await audit(fork, { files, index })).toMatchObject({ code: 'log_misbehaved' });
});

it('finds an old entry that is too late for a new checkpoint', async () => {
  const key = witnessKey('witness');
  const { log, index } = await indexed({ witnesses: [key] });
  const files = logFilesOf(staticFiles(log, { cosigners: [{ key, time: FIRST_TIME / 1000 }] }));
  const report = await audit(log, { files, index });
  expect(report.problems).toMatchObject([{ code: 'time_ahead', detail: { index: 301 } }]);
});

it('keeps the old index if the scan fails', async () => {
  const { log, index } = await indexed();
  const before = index.bytes;
  const served = staticFiles(pad(log, 600));
  served.delete('tile/entries/004');
  expect(await audit(log, { files: logFilesOf(served), index })).toMatchObject({ code: 'missing_tile' });
  expect(index.bytes).toBe(before);
});

it('reports a false tile that its proofs need', async () => {
  const { log, index } = await indexed();
  const served = staticFiles(pad(log, 600));
  served.set('tile/0/003', new Uint8Array(256 * 32));
  expect(await audit(log, { files: logFilesOf(served), index })).toMatchObject({ code: 'bad_tile' });
});
