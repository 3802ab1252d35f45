import { expect, it } from 'vitest';
import { clauses } from './report.js';

it('a message is broken at its semicolons, but not between parentheses', () => {
  expect(clauses('no marks (the log is down; start it); add --offline (or not)')).toEqual([
    'no marks (the log is down; start it)',
    'add --offline (or not)',
  ]);
});
