import fc from 'fast-check';
import { expect, it } from 'vitest';
import { UnpackedNames } from '#bundle';
import { zipPaths } from './layout.js';

const layout = (...paths) => zipPaths(paths.map((path) => ({ segments: path.split('/') })));

it("keeps a folder's name, and tells those of one name apart by their parents", () => {
  expect(layout('x/may/a', 'x/june/A', 'y/may/a', 'x/b')).toEqual(['may/a', 'june/A', 'may-2/a', 'b']);
});

it('changes a name that some system cannot unpack, or that means something else', () => {
  expect(layout('10:30', 'a\\b', 'NUL', 'end.', 'trace.jsonl', '._x')).toEqual([
    '10_30',
    'a_b',
    '_NUL',
    'end_',
    'trace.jsonl_',
    '__x',
  ]);
});

it("never puts a bundle in another, or under the name of another's file", () => {
  const name = fc.constantFrom(
    'a',
    'A',
    'a.',
    'a_',
    'a-2',
    'a.erasure-1',
    'a.erasure-1.tlog-proof',
    'a.tlog-proof',
    'a.tlog-proof-marks',
    'readme.TXT',
    'é',
    'e\u0301',
  );
  const property = fc.property(fc.array(fc.array(name, { minLength: 1, maxLength: 2 })), (all) => {
    const names = new UnpackedNames('a.zip');
    const endings = ['', '.erasure-1'].flatMap((own) =>
      ['', '.tlog-proof', '.tlog-proof-marks'].map((end) => own + end),
    );
    const paths = zipPaths(all.map((segments) => ({ segments })));
    for (const path of ['README.txt', ...paths.flatMap((each) => endings.map((end) => each + end))])
      expect(names.add(path, false)).toBeGreaterThan(0);
  });
  fc.assert(property, { seed: 13, numRuns: 500 });
});
