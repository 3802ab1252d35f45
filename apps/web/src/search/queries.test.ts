import { expect, it } from 'vitest';
import { readSearch } from './queries.js';

const root = '9e'.repeat(32);
const broken = `${root.slice(0, 40)}\u200b\r\n ${root.slice(40)}`;

it.each([
  root.toUpperCase(),
  `\ufeff${root}\r\n`,
  `"${root}",`,
  `“${root}”.`,
  `${root}.`,
  `root  ${root}`,
  `Root:${root}`,
  `0x${root}`,
  `blake3:${root}`,
  `blake3 ${root}`,
  `"witness_root": "${root}",`,
  `but this bundle has root ${root}; try again`,
  broken,
  `'root: blake3:${broken}'.`,
  `0X${broken}.`,
])('reads %j as a root', (text) => {
  expect(readSearch(text).queries.filter((query) => query.root)).toEqual([{ root }]);
});

it.each([root.slice(1), `${root}0`, `a${root}`, root + root])(
  'reads no root into other digits (%#)',
  (text) => {
    expect(readSearch(text).queries.filter((query) => query.root)).toEqual([]);
  },
);

it('a run may be named like a root', () => {
  expect(readSearch(`sha256:${root}`).queries).toEqual([{ root }, { run: `sha256:${root}` }]);
});

it.each([
  'ci-prod deploy/4711',
  'CI-PROD/deploy/4711',
  ' ci-prod / deploy/4711 ',
  '“ci-prod\u00a0deploy/4711”.',
  '(ci-prod/deploy/4711.)',
])('reads %j as a run of a recorder', (text) => {
  expect(readSearch(text).queries).toContainEqual({ recorder: 'ci-prod', run: 'deploy/4711' });
});

it('reads a name with a slash both ways, and with its full stop too', () => {
  expect(readSearch('a/b.').queries).toEqual([
    { recorder: 'a', run: 'b.' },
    { run: 'a/b.' },
    { recorder: 'a', run: 'b' },
    { run: 'a/b' },
  ]);
});

it('reads a number as an entry, a recorder and a run, unless it is marked as an entry', () => {
  expect(readSearch('41')).toEqual({ index: 41, queries: [{ recorder: '41' }, { run: '41' }] });
  for (const text of ['#1041', 'Entry 1,041.'])
    expect(readSearch(text)).toEqual({ index: 1041, queries: [] });
});

it.each(['é', 'three plain words', '#', '""', 'a b?'])('asks the log nothing for %j', (text) => {
  expect(readSearch(text)).toEqual({ queries: [] });
});
