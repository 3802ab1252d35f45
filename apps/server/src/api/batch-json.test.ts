import { expect, it } from 'vitest';
import { formatEntry } from '#anchor';
import { leafHash, TreeEdge } from '#tlog';
import { referenceTree } from '../../../../test/support/rfc6962.js';
import { batchJson } from './batch-json.js';
import { Problem } from './http/problem.js';

const CHECKPOINT = 'log.example\n\n— log.example AAAA\n';

function newEntry(index) {
  const entry = { time: 0, recorder: 'ci', run: `run/${index}`, root: 'a'.repeat(64) };
  return { outcome: 'appended', index, entry, text: formatEntry(entry) };
}

it.for([
  [0, 1],
  [0, 2],
  [1, 3],
  [255, 256],
  [250, 257],
  [3, 700],
])('writes the proof of each entry from %i to %i, among refusals', ([from, to]) => {
  const entries = Array.from({ length: to }, (_, index) => newEntry(index));
  const leaves = entries.map(({ text }) => leafHash(text));
  const growth = TreeEdge.EMPTY.append(leaves.slice(0, from)).edge.append(leaves.slice(from));
  const refusal = new Problem('conflict', 'ünlike');
  const results = entries
    .slice(from)
    .flatMap((entry) => (entry.index % 5 === 0 ? [refusal, entry] : [entry]));

  const reply = JSON.parse(batchJson(CHECKPOINT, results, growth).toString());
  const tree = referenceTree((index) => entries[index].text);
  expect(reply.checkpoint).toBe(CHECKPOINT);
  expect(
    reply.results.map(({ status, detail, entry, inclusion }) =>
      status === 201 ? [entry, inclusion] : detail,
    ),
  ).toEqual(
    results.map(({ text, index }) =>
      text ? [text, tree.inclusion(index, to).map((hash) => Buffer.from(hash).toString('base64'))] : 'ünlike',
    ),
  );
});
