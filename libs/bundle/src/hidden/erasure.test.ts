import { expect, it } from 'vitest';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import {
  ERASURE_TOOL,
  erasureName,
  erasureRunName,
  HIDDEN_SOURCE,
  inspectBundle,
  memoryFiles,
  parseErasureName,
  readErasure,
} from '../index.js';

const args = { root: 'a'.repeat(64), digests: ['b'.repeat(64)], reason: 'request 17' };
const call = { tool: ERASURE_TOOL, args };

async function recordsOf(...calls) {
  const { files } = buildBundle({ steps: [{ calls }] });
  return (await inspectBundle(memoryFiles(files), { records: true })).records;
}

it('reads the one call of an erasure', async () => {
  expect(readErasure(await recordsOf(call))).toEqual(args);
});

it.each([
  ['no call', []],
  ['two calls', [call, call]],
  ['another tool', [{ ...call, tool: 'erase' }]],
  ['a call that was refused', [{ ...call, blocked: 'no' }]],
  ['a call that failed', [{ ...call, error: 'no' }]],
  ['no reason', [{ ...call, args: { ...args, reason: null } }]],
  ['what is no digest', [{ ...call, args: { ...args, digests: ['*'] } }]],
])('a run with %s is no erasure', async (_, calls) => {
  expect(readErasure(await recordsOf(...calls))).toBeUndefined();
});

it('a hidden run is no erasure', async () => {
  const records = await recordsOf(call);
  records.meta.witnessed.entropy_sources.push(HIDDEN_SOURCE);
  expect(readErasure(records)).toBeUndefined();
});

it('reads back the names that it gives, and no other spelling', () => {
  expect(parseErasureName(erasureName('a.erasure-1', 12))).toEqual({ base: 'a.erasure-1', n: 12 });
  for (const name of ['a.erasure-0', 'a.erasure-01', 'a.erasure-', '.erasure-1', 'a.erasure-1.tlog-proof'])
    expect(parseErasureName(name)).toBeUndefined();
});

it('has no name in the log where the run has none, or leaves no room', () => {
  expect(erasureRunName(undefined, 1)).toBeUndefined();
  expect(erasureRunName('a'.repeat(190), 9)).toHaveLength(200);
  expect(erasureRunName('a'.repeat(190), 10)).toBeUndefined();
});
