import { expect, it } from 'vitest';
import { sortFiles } from './given-files.js';

/** Each file stands in as its path. */
const sort = (...paths) => sortFiles(new Map(paths.map((path) => [path, path])));
const outline = (...paths) =>
  sort(...paths).bundles.map(({ name, files, receipt }) => [name, [...files.keys()], receipt]);

it('takes the outermost folder as the bundle, with all that lies in it', () => {
  expect(outline('run/trace.jsonl', 'run/old/trace.jsonl', 'run/x.tlog-proof', 'notes.txt')).toEqual([
    ['run', ['trace.jsonl', 'old/trace.jsonl', 'x.tlog-proof'], undefined],
  ]);
});

it('gives each of several bundles the receipt beside it', () => {
  expect(outline('a/10/trace.jsonl', 'a/9/agent_trace.json', 'a/10.tlog-proof')).toEqual([
    ['a/9', ['agent_trace.json'], undefined],
    ['a/10', ['trace.jsonl'], 'a/10.tlog-proof'],
  ]);
});

it('pairs a receipt whose ending was changed in the mail', () => {
  const paired = outline('a/trace.jsonl', 'b/trace.jsonl', 'a.tlog-proof.txt', 'b.TLOG-PROOF');
  expect(paired.map(([, , receipt]) => receipt)).toEqual(['a.tlog-proof.txt', 'b.TLOG-PROOF']);
});

it('takes loose files as a bundle, and a receipt among them or alone', () => {
  expect(outline('witness_manifest.json', 'r.TLOG-PROOF.txt')).toEqual([
    ['loose files', ['witness_manifest.json'], 'r.TLOG-PROOF.txt'],
  ]);
  expect(sort('r.tlog-proof')).toEqual({ bundles: [], receipt: 'r.tlog-proof' });
});

it.each([
  [['run.zip'], 'unpack it'],
  [['a.tlog-proof', 'b.tlog-proof'], 'several receipts'],
  [[], 'no bundle here'],
])('says why %j is of no use', (paths, cause) => {
  expect(() => sort(...paths)).toThrow(cause);
});
