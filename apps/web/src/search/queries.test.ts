import { expect, it } from 'vitest';
import { guessQueries, MAX_GUESSED_RECORDERS, readSearch } from './queries.js';

const root = '9e'.repeat(32);

it.each([
  root.toUpperCase(),
  `\ufeff${root}\r\n`,
  `"${root}",`,
  `root  ${root}`,
  `0x${root}`,
  `${root.slice(0, 40)}\u200b\n ${root.slice(40)}`,
])('reads %j as a root', (text) => {
  expect(readSearch(text)).toEqual({ queries: [{ root }] });
});

it.each([
  'ci-prod deploy/4711',
  'CI-PROD/deploy/4711',
  ' ci-prod / deploy/4711 ',
  '“ci-prod\u00a0deploy/4711”',
])('reads %j as a run of a recorder', (text) => {
  expect(readSearch(text).queries).toEqual([{ recorder: 'ci-prod', run: 'deploy/4711' }]);
});

it('reads a number as an entry, a recorder and a run, unless it is marked as an entry', () => {
  expect(readSearch('41')).toEqual({ index: 41, queries: [{ recorder: '41' }], bareRun: '41' });
  for (const text of ['#1041', 'Entry 1,041']) expect(readSearch(text)).toEqual({ index: 1041, queries: [] });
});

it.each(['', 'é', 'three plain words', '#', 'a b?'])('asks the log nothing for %j', (text) => {
  expect(readSearch(text)).toEqual({ queries: [] });
});

it('tries a run with few recorders, first with one that has such a run', () => {
  const known = Array.from({ length: 100 }, (_, i) => ({
    recorder: `r${i}`,
    run: i === 99 ? 'Job' : 'other',
  }));
  const queries = guessQueries('JOB', known);
  expect(queries.slice(0, 3)).toEqual(['JOB', 'job', 'Job'].map((run) => ({ recorder: 'r99', run })));
  expect(queries).toHaveLength(3 * MAX_GUESSED_RECORDERS);
});
