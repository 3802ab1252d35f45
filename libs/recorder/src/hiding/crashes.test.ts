import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { freePort } from '../../../../test/support/free-port.js';
import { filesWith, hiddenBundle, openingsIn } from '../../../../test/support/hidden-files.js';
import { MOCK_TOKEN, startMockLog } from '../../../../test/support/mock-log.js';
import { latch, newOut, policyFile, record, textIn } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { ExternalRun, loadPolicy, recoverRun, resumeRun, startRun } from '../index.js';

/** `onWrite` is called before each write, in the middle of it, and after it. If it throws, the write fails there. */
const disk = vi.hoisted(() => ({ onWrite: undefined, syncs: undefined }));
vi.mock('node:fs', async (original) => {
  const fs = await original();
  const writeSync = (file, data, from) => {
    if (!disk.onWrite) return fs.writeSync(file, data, from);
    disk.onWrite();
    const half = fs.writeSync(file, data, 0, data.length >> 1);
    disk.onWrite();
    return half + fs.writeSync(file, data, half);
  };
  const fdatasync = (file, done) => {
    const { ino, size } = fs.fstatSync(file);
    fs.fdatasync(file, (error) => (disk.syncs?.set(ino, size), done(error)));
  };
  return { ...fs, writeSync, fdatasync };
});
afterEach(() => void (disk.onWrite = disk.syncs = undefined));

const SECRET = 'Ada-Lovelace-4711';
const OPENINGS = 'hidden_values.jsonl';

async function agent(run) {
  const stream = run.tool('stream', async function* () {
    yield `${SECRET} chunk`;
    yield 2;
  });
  const steps = [
    () => run.note({ thought: SECRET, action: SECRET }),
    () => run.call('call', SECRET, () => SECRET),
    () => Promise.allSettled([1, 2].map(async (n) => run.tool('tool', async () => SECRET)(n))),
    async () => {
      for await (const _ of stream(SECRET));
    },
  ];
  for (const step of steps)
    await Promise.resolve()
      .then(step)
      .catch(() => {});
}

/** The folder as a kill would leave it now. */
function copyOf(folder) {
  const copy = newOut();
  cpSync(folder, copy, { recursive: true, filter: (path) => !path.includes('lock-') });
  return copy;
}

async function expectWhole(folder) {
  expect((await hiddenBundle(folder)).hidden.missing).toEqual([]);
  expect(filesWith(folder, SECRET).filter((name) => name !== OPENINGS)).toEqual([]);
  expect(readdirSync(folder).filter((name) => name.startsWith('journal'))).toEqual([]);
}

test('killed at any write, a run recovers or goes on, with every opening that it needs and no other', async () => {
  const out = newOut();
  const run = await startRun({ out, log: false, hide: true });
  const copies = [];
  disk.onWrite = () => copies.push(copyOf(out));
  await agent(run);
  disk.onWrite = undefined;
  await run.seal();

  expect(copies.length).toBeGreaterThan(30);
  const messages = [];
  for (const killed of copies) {
    const resumed = copyOf(killed);
    await recoverRun(killed, { log: false });
    await expectWhole(killed);
    messages.push(...openingsIn(killed).map(({ value }) => value));
    const again = await resumeRun(resumed);
    again.note({ thought: SECRET });
    await again.seal();
    await expectWhole(resumed);
  }
  expect(messages).toContainEqual(expect.stringContaining(`{"chunks":["${SECRET} chunk",2],`));
});

test('with the disk full at any write, a run goes on once there is room, and seals whole', async () => {
  let failures = 0;
  for (let first = 0; first === 0 || failures > 0; first++) {
    let writes = (failures = 0);
    const { folder } = await record(
      async (run) => {
        disk.onWrite = () => {
          if (writes++ < first || failures === 3) return;
          failures++;
          throw Object.assign(new Error('ENOSPC'), { code: 'ENOSPC' });
        };
        await agent(run);
        disk.onWrite = undefined;
      },
      { hide: true },
    );
    await expectWhole(folder);
  }
});

test('a tool that requires its mark runs only once its openings are durable', async () => {
  const [mock, out] = [await startMockLog(), newOut()];
  disk.syncs = new Map();
  const unsynced = () => {
    const { ino, size } = statSync(join(out, OPENINGS));
    return [size > 0, size - disk.syncs.get(ino)];
  };
  const options = { out, hide: true, marks: 'require', log: { trust: mock.trust, token: MOCK_TOKEN } };
  const { result, anchoring } = await record((run) => run.tool('t', unsynced)(SECRET), options);
  expect([result, anchoring.status]).toEqual([[true, 0], 'anchored']);
});

async function killedInCall() {
  const [out, { opened, open }] = [newOut(), latch()];
  const run = await startRun({ out, log: false, hide: true });
  run.note({ thought: 'first' });
  const call = run.tool('slow', () => opened)(SECRET);
  const killed = copyOf(out);
  open();
  await call;
  await run.seal();
  return killed;
}

test('a second recovery reaches the same root, also after an erasure, and a kept journal has no key', async () => {
  const folder = await killedInCall();
  const { trust } = await startMockLog();
  const options = {
    log: { trust, url: `http://127.0.0.1:${await freePort()}`, timeoutMs: 100 },
    recorder: 'ci',
    name: 'job',
  };
  const first = await recoverRun(folder, options);
  expect(readdirSync(folder).filter((name) => name.startsWith('journal'))).toEqual(['journal.jsonl']);
  writeFileSync(join(folder, OPENINGS), '');
  const second = await recoverRun(folder, { log: false });
  expect(first.unfinished).toEqual([{ step: 1, tool: 'slow', answered: false }]);
  expect([second.root, second.unfinished]).toEqual([first.root, first.unfinished]);
  expect(textIn(folder, OPENINGS)).toBe('');
});

test.each([
  ['lost their end', 1, (path) => truncateSync(path, readFileSync(path).length - 9)],
  ['were removed', 2, rmSync],
  ['lost only their last line feed', 0, (path) => truncateSync(path, readFileSync(path).length - 1)],
  ['got CRLF', 0, (path) => writeFileSync(path, readFileSync(path, 'utf8').replaceAll('\n', '\r\n'))],
])('where the openings %s, a run recovers with those that are left', async (_, missing, damage) => {
  const folder = await killedInCall();
  damage(join(folder, OPENINGS));
  const { missingValues = 0 } = await recoverRun(folder, { log: false });
  const { hidden } = await hiddenBundle(folder);
  expect([missingValues, hidden.missing.length, hidden.shown]).toEqual([missing, missing, 3 - missing]);
});

test('a journal that falls short of its marks is not recovered at the cost of the later values', async () => {
  const [mock, out] = [await startMockLog(), newOut()];
  const log = { trust: mock.trust, token: MOCK_TOKEN };
  const run = await startRun({ out, hide: true, log });
  run.note({ thought: 'first' });
  const early = textIn(out, 'journal.jsonl');
  run.note({ thought: SECRET });
  await run.suspend();
  const openings = textIn(out, OPENINGS);
  writeFileSync(join(out, 'journal.jsonl'), early);
  await expect(recoverRun(out, { log })).rejects.toEqual(typedError('damaged_journal', 'from line 2 of'));
  expect([textIn(out, OPENINGS), textIn(out, 'journal.jsonl')]).toEqual([openings, early]);
  writeFileSync(join(out, OPENINGS), openings.replace(/\n.*/, ''));
  expect((await recoverRun(out, { log })).marks.code).toBe('mark_past_end');
});

test.each([
  [OPENINGS, 'unwritable'],
  ['journal.jsonl.key', undefined],
  ['meta.json', 'unwritable'],
])('recovery does not write through a link in place of %s', async (name, code) => {
  const folder = await killedInCall();
  writeFileSync(join(folder, '../other'), 'other');
  rmSync(join(folder, name), { force: true });
  symlinkSync('../other', join(folder, name));
  const ended = await recoverRun(folder, { log: false }).catch((error) => error);
  expect([ended.code, textIn(folder, '../other')]).toEqual([code, 'other']);
});

test.each([true, false])(
  'a call whose arguments were lost is neither allowed again nor recorded as refused (summary: %s)',
  async (usesSummary) => {
    const rule = { tool_pattern: 'pay', when: 'args.cents > 100', verdict: 'block' };
    const policy = await loadPolicy(policyFile('schema_version = 2\ndefault = "allow"', rule));
    const [out, settings] = [newOut(), { policy, marks: 'later', usesSummary }];
    const [a, b] = ['a', 'b'].map((id) => ({ id, key: id, tool: 'pay', arguments: { cents: 5 } }));
    let run = await ExternalRun.start({ out, name: 'c', hide: true, ...settings });
    for (const request of [a, b]) expect((await run.request(request)).verdict).toBe('allow');
    await run.close();
    truncateSync(join(out, OPENINGS));
    await (await ExternalRun.open(out, settings)).close();

    run = await ExternalRun.open(out, settings);
    expect(await run.request(b)).toMatchObject({ call: 1, verdict: 'block' });
    run.answer(run.findOpen(a), { output: 'paid' });
    await run.close();
    await (await ExternalRun.open(out, { policy })).seal();
    const { calls, dropped, approvals } = await hiddenBundle(out);
    expect([calls, dropped, approvals]).toEqual([{ executed: 2, blocked: 0, phantom: 0 }, 1, undefined]);
  },
);

test('a false opening stops a run from going on, until its line is removed', async () => {
  const folder = await killedInCall();
  const path = join(folder, OPENINGS);
  const edited = readFileSync(path, 'utf8').replace('first', 'other');
  writeFileSync(path, edited);
  for (const open of [resumeRun, recoverRun])
    await expect(open(folder, { log: false })).rejects.toEqual(typedError('damaged_journal', 'line 1 of'));
  expect(textIn(folder, OPENINGS)).toBe(edited);
  writeFileSync(path, edited.replace(/.*\n/, ''));
  await recoverRun(folder, { log: false });
  expect((await hiddenBundle(folder)).hidden.missing).toHaveLength(1);
});

test("a hook's summary does not count if the process was killed after an opening", async () => {
  const [out, settings] = [newOut(), { marks: 'later', usesSummary: true }];
  const run = await ExternalRun.start({ out, name: 'c', hide: true, ...settings });
  await run.request({ tool: 't', arguments: SECRET, key: 'k' });
  await run.close();
  const next = await ExternalRun.open(out, settings);
  const copies = [];
  disk.onWrite = () => copies.push(copyOf(out));
  next.answer(next.findOpen({ arguments: SECRET }), { output: SECRET });
  disk.onWrite = undefined;
  await next.close();
  for (const killed of copies) {
    const again = await ExternalRun.open(killed, settings);
    again.answer(again.findOpen({ arguments: SECRET }), { output: 'again' });
    await again.close();
    await (await ExternalRun.open(killed, {})).seal();
    await expectWhole(killed);
    expect(openingsIn(killed).map(({ value }) => value)).toEqual([SECRET, 'again']);
  }
});

test('equal requests with equal keys leave no equal hash in two journals', async () => {
  const keys = [];
  for (const out of [newOut(), newOut()]) {
    const run = await ExternalRun.start({ out, name: 'c', hide: true });
    await run.request({ tool: 't', arguments: SECRET, key: 'k' });
    keys.push(.../"key":"(\w{32})(\w{32})"/.exec(textIn(out, 'journal.jsonl')).slice(1));
    await run.seal();
  }
  expect(new Set(keys).size).toBe(4);
});

test('a run that the log refuses leaves no folder', async () => {
  const mock = await startMockLog();
  const options = { name: 'job', hide: true, log: { trust: mock.trust, token: MOCK_TOKEN } };
  await record(() => {}, options);
  const out = newOut();
  await expect(startRun({ out, ...options })).rejects.toEqual(typedError('name_taken'));
  expect(existsSync(out)).toBe(false);
});
