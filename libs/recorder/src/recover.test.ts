import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatEntry } from '#anchor';
import { utf8 } from '#tlog';
import { MOCK_TOKEN, startMockLog } from '../../../test/support/mock-log.js';
import { recordedOps } from '../../../test/support/recorded-ops.js';
import { latch, newOut, record, textIn } from '../../../test/support/recorded-run.js';
import { typedError } from '../../../test/support/typed-error.js';
import { recoverRun } from './recover.js';
import { startRun } from './start-run.js';

/** Steps 0 to 2, of which 2 ends before 1. Its journal's lines, less the times: heading, step, op, step, step, op 2, op 1. */
const out = newOut();
const whole = await record(
  async (run) => {
    await run.call('zero', 2n ** 63n, () => 'é');
    const { opened, open } = latch();
    const slow = run.call('one', {}, () => opened);
    await run.call('two', {}, () => 2);
    open(1);
    await slow;
    return textIn(out, 'journal.jsonl');
  },
  { out },
);
const lines = whole.result.split(/(?<=\n)/).filter((line) => !line.startsWith('{"time"'));

function recoverFrom(journal, files = {}) {
  const folder = newOut();
  mkdirSync(folder);
  for (const [name, text] of Object.entries({ 'journal.jsonl': journal, ...files }))
    writeFileSync(join(folder, name), text);
  return recoverRun(folder, { log: false });
}

test.each([
  [1, 0, []],
  [2, 2, ['zero']],
  [3, 2, []],
  [5, 6, ['one', 'two']],
  [6, 6, ['one']],
  [7, 6, []],
])('%i lines and a torn one give %i events', async (count, events, open) => {
  const recovered = await recoverFrom(`${lines.slice(0, count).join('')}{"outco\0\0`);
  const unfinished = open.map((tool) => ({ tool, answered: false }));
  expect(recovered).toMatchObject({ events, unfinished, marks: { status: 'none' } });
  const drops = (await recordedOps(recovered.folder)).filter(({ outcome }) => outcome.kind === 'err');
  expect(drops).toMatchObject(
    open.map((tool_name) => ({ tool_name, outcome: { error: { error_kind: 'drop' } } })),
  );
});

test('a call that ended behind an open one is kept', async () => {
  const { folder } = await recoverFrom(lines.slice(0, 6).join(''));
  expect((await recordedOps(folder))[2]).toMatchObject({ tool_name: 'two', outcome: { output: 2 } });
});

test('a bundle that an earlier release cut short stays as it is, and so does its journal', async () => {
  const short = await recoverFrom(lines.slice(0, 3).join(''));
  writeFileSync(join(short.folder, 'journal.jsonl'), lines.slice(0, 6).join('').replace('/v2', '/v1'));
  expect(await recoverRun(short.folder, { log: false })).toMatchObject({
    root: short.root,
    cutShort: true,
    unfinished: [
      { step: 1, tool: 'one', answered: false },
      { step: 2, tool: 'two', answered: true },
    ],
    journalPath: join(short.folder, 'journal.jsonl'),
  });
});

test('a seal that was cut off is finished, with the same root, and says that it was recovered', async () => {
  const { root, folder } = await recoverFrom(whole.result, { 'agent_trace.json': '[{"act' });
  expect(root).toBe(whole.root);
  expect(textIn(folder, 'meta.json')).toContain('holdfast:recovered-from-journal');
  await expect(recoverRun(folder, { log: false })).rejects.toEqual(typedError('no_journal'));
});

test.each([
  ['noise', lines.toSpliced(2, 0, 'noise\n'), 'line 3'],
  ['a line that is no record', lines.toSpliced(2, 0, '7\n'), 'line 3'],
  ['an answer given twice', lines.toSpliced(2, 0, lines[2]), 'line 4'],
  ['a later format', [lines[0].replace('journal/v2', 'journal/v3')], 'line 1'],
  ['an answer to another request', lines.with(2, lines[2].replace('zero', 'nil')), 'no sound bundle'],
])('a journal with %s is refused', async (_, damaged, words) => {
  await expect(recoverFrom(damaged.join(''))).rejects.toEqual(typedError('damaged_journal', words));
});

test('a run that is still alive is left alone', async () => {
  const alive = newOut();
  const { result } = await record(() => recoverRun(alive, { log: false }).catch((error) => error), {
    out: alive,
  });
  expect(result).toEqual(typedError('run_alive'));
});

test.each(['', lines[0].slice(0, 40)])('a journal with no whole line is no damage (%#)', async (journal) => {
  await expect(recoverFrom(journal)).rejects.toEqual(typedError('empty_journal', 'disk'));
  const folder = newOut();
  mkdirSync(folder);
  writeFileSync(join(folder, 'journal.jsonl'), journal);
  expect((await record((run) => run.call('t', {}, () => 1), { out: folder })).calls).toBe(1);
});

test('a bundle that cannot be written whole leaves only the journal', async () => {
  const folder = newOut();
  mkdirSync(join(folder, 'witness_manifest.json.tmp'), { recursive: true });
  writeFileSync(join(folder, 'journal.jsonl'), whole.result);
  await expect(recoverRun(folder, { log: false, name: 'job' })).rejects.toEqual(typedError('unwritable'));
  expect(readdirSync(folder)).toEqual(['journal.jsonl', 'witness_manifest.json.tmp']);
});

/** Recovers a copy of a run's journal, as it was after one call, once `meddle` has had the log. */
async function recoverMarked(meddle) {
  const [mock, live, folder] = [await startMockLog(), newOut(), newOut()];
  const log = { trust: mock.trust, token: MOCK_TOKEN };
  const run = await startRun({ out: live, name: 'job', log });
  await run.call('t', {}, () => 1);
  mkdirSync(folder);
  writeFileSync(join(folder, 'journal.jsonl'), textIn(live, 'journal.jsonl'));
  await meddle(mock, run);
  const recovered = await recoverRun(folder, { log });
  await run.seal();
  return recovered;
}

test('a run that is sealed with other files cannot be sealed again, and recovery says so', async () => {
  const { marks } = await recoverMarked((_, run) => run.seal());
  expect(marks).toMatchObject({ status: 'broken', code: 'manifest_mismatch' });
});

test('marks that are dated in the future do not hold', async () => {
  const { marks } = await recoverMarked((mock) => {
    mock.log.leaves = [utf8(formatEntry({ ...mock.log.entry(0), time: Date.now() + 3_600_000 }))];
  });
  expect(marks).toMatchObject({ status: 'unchecked', message: expect.stringContaining('dated') });
});

test('a false mark that the log leaves out of its list is found by the next one', async () => {
  const { marks } = await recoverMarked((mock) => {
    const { root } = mock.log.entry(0);
    mock.log = mock.log.fork(0);
    mock.log.append({ recorder: 'mock', run: 'job', events: 1, root });
    mock.log.append({ recorder: 'mock', run: 'job', events: 0, root });
    mock.intercept = ({ path }, honest) =>
      path === '/entries' ? { status: 200, body: { entries: [mock.log.anchor(1)] } } : honest();
  });
  expect(marks).toMatchObject({ status: 'unchecked', message: expect.stringContaining('entry 0') });
});
