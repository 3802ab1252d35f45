import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { latch, newOut, record, textIn } from '../../../test/support/recorded-run.js';
import { typedError } from '../../../test/support/typed-error.js';
import { recoverRun } from './recover.js';

/** Steps 0 to 2, of which 2 ends before 1. Its journal's lines: heading, step, op, step, step, op 2, op 1. */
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
const lines = whole.result.split(/(?<=\n)/);

function recoverFrom(journal, files = {}) {
  const folder = newOut();
  mkdirSync(folder);
  for (const [name, text] of Object.entries({ 'journal.jsonl': journal, ...files }))
    writeFileSync(join(folder, name), text);
  return recoverRun(folder, { log: false });
}

test.each([
  [1, 0, []],
  [2, 0, [{ step: 0, tool: 'zero', answered: false }]],
  [3, 2, []],
  [
    6,
    2,
    [
      { step: 1, tool: 'one', answered: false },
      { step: 2, tool: 'two', answered: true },
    ],
  ],
  [7, 6, []],
])('%i lines and a torn one give %i events', async (count, events, unfinished) => {
  const recovered = await recoverFrom(`${lines.slice(0, count).join('')}{"outco\0\0`);
  expect(recovered).toMatchObject({ events, unfinished, marks: { status: 'none' } });
  expect(readdirSync(recovered.folder).includes('journal.jsonl')).toBe(unfinished.length > 0);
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
  ['a later format', [lines[0].replace('journal/v1', 'journal/v2')], 'line 1'],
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
