import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PENDING_NAME_FILE } from '#anchor';
import { JOURNAL_FILE } from '#bundle';
import { MOCK_TOKEN, problem, startMockLog } from '../../../../test/support/mock-log.js';
import { newOut } from '../../../../test/support/recorded-run.js';
import { ExternalRun, finishSeal, markLater } from '../index.js';

async function scene() {
  const mock = await startMockLog();
  const log = { trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 0 };
  const noted = async (action, settings) => {
    const run = await ExternalRun.start({ out: newOut(), name: 'job', log, marks: 'later', ...settings });
    run.note({ action });
    return run;
  };
  return { mock, log, noted };
}

test('a seal that the log missed is finished later, once', async () => {
  const { mock, log, noted } = await scene();
  mock.intercept = () => problem(503, 'unavailable');
  const sealed = await (await noted('a', { marks: 'background' })).seal();
  expect(sealed.anchoring.status).toBe('pending');
  expect((await finishSeal(sealed.folder, log)).anchoring.status).toBe('pending');
  expect((await finishSeal(sealed.folder, undefined)).anchoring.status).toBe('pending');
  mock.intercept = (_request, honest) => honest();
  const anchoring = { status: 'anchored', receiptPath: `${sealed.folder}.tlog-proof` };
  expect(await finishSeal(sealed.folder, log)).toEqual({ ...sealed, anchoring });
  const requests = mock.requests.length;
  expect(await finishSeal(sealed.folder, log)).toEqual({ ...sealed, anchoring });
  expect(mock.requests).toHaveLength(requests);
});

test('a kill that left the journal and half a receipt is made good', async () => {
  const { log, noted } = await scene();
  const run = await noted('a');
  const journal = readFileSync(join(run.folder, JOURNAL_FILE));
  await run.seal();
  writeFileSync(join(run.folder, JOURNAL_FILE), journal);
  writeFileSync(`${run.folder}.tlog-proof`, '');
  const { root, anchoring } = await finishSeal(run.folder, log);
  expect(readFileSync(anchoring.receiptPath, 'utf8')).toContain('tlog-proof');
  expect([JOURNAL_FILE, PENDING_NAME_FILE].filter((name) => existsSync(join(run.folder, name)))).toEqual([]);
  expect(root).toBe((await run.seal()).root);
});

test('a kill that left only the lock is made good', async () => {
  const { log, noted } = await scene();
  const { folder } = await (await noted('a')).seal();
  const lock = join(folder, 'lock-0123456789ab');
  writeFileSync(lock, '');
  await finishSeal(folder, log);
  expect(existsSync(lock)).toBe(false);
});

test('whoever waits for the lock while the run is sealed is told so, and leaves no journal', async () => {
  const { noted } = await scene();
  for (let turns = 0; turns < 40; turns += 4) {
    const run = await noted('a');
    const sealing = run.seal();
    for (let turn = 0; turn < turns; turn++) await setImmediate();
    const opening = ExternalRun.open(run.folder, {}).catch(({ code }) => code);
    await sealing;
    expect(await opening).toMatch(/^run_(sealed|alive)$/);
    expect(existsSync(join(run.folder, JOURNAL_FILE))).toBe(false);
  }
});

test('a bundle that was swapped while it waited is not anchored', async () => {
  const { mock, log, noted } = await scene();
  const [real, forged] = [
    await (await noted('a')).seal(),
    await (await noted('b', { log: undefined })).seal(),
  ];
  writeFileSync(join(forged.folder, PENDING_NAME_FILE), readFileSync(join(real.folder, PENDING_NAME_FILE)));
  expect((await finishSeal(forged.folder, log)).anchoring).toMatchObject({
    status: 'failed',
    isNameTaken: false,
  });
  expect(mock.requests).toEqual([]);
});

test("marks are sent from the summary, and another run's marks keep a seal out", async () => {
  const { mock, log, noted } = await scene();
  const first = await noted('a', { usesSummary: true });
  await first.close();
  await markLater(first.folder, log);
  expect(mock.posts.map(({ body }) => body.events)).toEqual([0, 1]);

  const other = await (await noted('b')).seal();
  expect((await finishSeal(other.folder, log)).anchoring).toMatchObject({
    status: 'failed',
    isNameTaken: true,
  });
  await (await ExternalRun.open(first.folder, { log, marks: 'later' })).seal();
  expect((await finishSeal(first.folder, log)).anchoring.status).toBe('anchored');
});
