import { expect, it } from 'vitest';
import { topNames, withMore, without } from './given.js';

/** Each argument is one drop, as its paths. */
const after = (...drops) =>
  drops.reduce((given, paths) => withMore(given, new Map(paths.map((path) => [path, path]))), undefined);
const outline = (given) => [topNames(given).join(' '), given.lastReceipt];

it.each([
  ['a bundle replaces the last, and its receipt', [['a/m'], ['a.tlog-proof'], ['b/m']], 'b', undefined],
  ['also under the same name', [['a/m', 'a.tlog-proof'], ['a/m']], 'a', undefined],
  [
    'a zip with a receipt replaces a folder',
    [['a/m'], ['b.zip', 'b.tlog-proof']],
    'b.zip b.tlog-proof',
    undefined,
  ],
  ['a folder of receipts is no addition', [['a/m'], ['r/a.tlog-proof']], 'r', undefined],
  ['an empty drop leaves nothing', [['a.tlog-proof'], []], '', undefined],
  ['a receipt waits for the next bundle', [['r.tlog-proof'], ['a/m']], 'r.tlog-proof a', undefined],
  ['but only for that one', [['r.tlog-proof'], ['a/m'], ['b/m']], 'b', undefined],
  [
    'a later receipt is meant for the bundle',
    [['a/m'], ['r.tlog-proof.txt']],
    'a r.tlog-proof.txt',
    'r.tlog-proof.txt',
  ],
  [
    'mark proofs leave it so',
    [['a/m'], ['r.tlog-proof'], ['a.tlog-proof-marks']],
    'a r.tlog-proof a.tlog-proof-marks',
    'r.tlog-proof',
  ],
])('%s', (_, drops, names, lastReceipt) => {
  expect(outline(after(...drops))).toEqual([names, lastReceipt]);
});

it('forgets what is removed', () => {
  const given = without(after(['a/m', 'a/n'], ['r.tlog-proof']), 'r.tlog-proof');
  expect(outline(given)).toEqual(['a', undefined]);
  expect(without(given, 'a')).toBeUndefined();
});
