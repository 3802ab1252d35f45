import { expect, it } from 'vitest';
import { RUN_NAME } from '#anchor';
import { folderNameProblem } from '#service/folder-name';
import { runName } from './names.js';

const TOKEN = `holdfast_${'t'.repeat(43)}`;

it('names a run by its id, and a further one by its number', () => {
  expect([runName('0199a2b3-c4d5'), runName('0199a2b3-c4d5', 2)]).toEqual([
    '0199a2b3-c4d5',
    '0199a2b3-c4d5-2',
  ]);
});

it('gives every other id a safe name of its own, that fits the longest prefix', () => {
  const long = 'x'.repeat(500);
  const ids = [
    '..',
    'a/b',
    'a\\b',
    'a b',
    'NUL',
    'trace.jsonl',
    'a.tlog-proof',
    '会話',
    '\ud800',
    '\ud801',
    TOKEN,
    long,
    `${long}y`,
  ];
  const names = ids.flatMap((id) => [runName(id), runName(id, 1000)]);
  expect(
    names.filter((name) => folderNameProblem(name) || !RUN_NAME.test(`${'p'.repeat(110)}/${name}`)),
  ).toEqual([]);
  expect(new Set(names).size).toBe(names.length);
  expect(runName(TOKEN)).not.toContain('ttt');
});
