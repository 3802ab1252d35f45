import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { inspectBundle, memoryFiles } from '#bundle';
import { folderFiles } from '#bundle/node';
import { SEED } from '../../../../test/support/fuzz.js';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { describeShared, sharedPath } from '../../../../test/support/shared.js';
import { compareTranscripts } from './compare.js';
import { differencesBetween } from './differences.js';
import { firstChange } from './value-change.js';

const inspect = (files) => inspectBundle(files, { records: true });
const runOf = (options) => inspect(memoryFiles(buildBundle(options).files));

describeShared("the reference's bundles", () => {
  const read = (bundle, file) => JSON.parse(readFileSync(sharedPath('bundles/valid', bundle, file), 'utf8'));

  it.each([
    ['demo-baseline', 'demo-regressed', 2],
    ['demo-baseline-faults', 'demo-regressed-faults', 3],
    ['policy-block', 'replay-policy-block', 0],
  ])('%s and %s give the issues of its drift report', (old, next, amount) => {
    const issues = compareTranscripts(read(old, 'tool_transcript.json'), read(next, 'tool_transcript.json'));
    expect(issues).toEqual(read(next, 'drift_report.json').issues);
    expect(issues).toHaveLength(amount);
  });

  it('differ exactly where their roots do', async () => {
    const folders = ['valid', 'edited'].flatMap((kind) =>
      readdirSync(sharedPath('bundles', kind)).map((name) => sharedPath('bundles', kind, name)),
    );
    const readable = await Promise.allSettled(folders.map((folder) => inspect(folderFiles(folder))));
    const runs = readable.flatMap(({ value }) => value ?? []);
    expect(runs.length).toBeGreaterThan(30);
    for (const a of runs) {
      for (const b of runs)
        expect(differencesBetween(a.records, b.records).next().done).toBe(a.root === b.root);
    }
  });
});

it("lists a transcript's issues in Cogitator's order", () => {
  const attempt = (at) => ({ step: at, tool_call_idx: at, tool_name: 'a', request: at });
  const call = (at) => ({ ...attempt(at), outcome: { kind: 'ok', output: 1 } });
  const old = { ...attempt(0), disposition: 'blocked', rule_id: 'r', reason: 'x' };
  const next = { ...attempt(1), disposition: 'phantom', reason: 'y' };
  const issues = compareTranscripts(
    { schema_version: 4, entries: [call(0)], phantom_entries: [old, old], policy_digest: 'd' },
    { schema_version: 4, entries: [call(1), call(2)], phantom_entries: [next] },
  );
  expect(issues.map((issue) => Object.values(issue).map(String).join(' '))).toEqual([
    'transcript_length_mismatch 1 2',
    'policy_digest_mismatch d null',
    'tool_step_mismatch 0 0 1',
    'tool_call_index_mismatch 0 0 1',
    'tool_request_mismatch 0',
    'phantom_length_mismatch 2 1',
    'phantom_step_mismatch 0 0 1',
    'phantom_tool_call_index_mismatch 0 0 1',
    'phantom_request_mismatch 0',
    'phantom_disposition_mismatch 0 blocked phantom',
    'phantom_rule_mismatch 0 r null',
    'phantom_reason_mismatch 0',
  ]);
});

it('finds a difference in any one change to a call, and none in the case of its name', async () => {
  const value = fc.constantFrom(null, 0, '0', [], {}, [null], { a: null }, '0.5', {
    '$holdfast:number': '0.5',
  });
  const word = fc.constantFrom('a', 'A', 'b');
  const members = {
    tool: word,
    args: value,
    output: value,
    error: word,
    blocked: word,
    phantom: word,
    rule: word,
  };
  const call = fc.record(members, { requiredKeys: ['tool'] });
  const change = fc.oneof(
    ...Object.entries(members).map(([name, arbitrary]) => fc.record({ [name]: arbitrary })),
  );
  const property = fc.asyncProperty(call, change, async (before, changed) => {
    const [a, b] = await Promise.all(
      [before, { ...before, ...changed }].map((one) => runOf({ steps: [{ calls: [one] }] })),
    );
    expect(differencesBetween(a.records, b.records).next().done).toBe(a.root === b.root);
  });
  await fc.assert(property, { seed: SEED, numRuns: 200 });
});

it('reports numbering only where nothing else explains it', async () => {
  const { records } = await runOf({ calls: 3 });
  const renumbered = {
    ...records,
    steps: records.steps.map(({ step, ops }) => ({ ops, step: { ...step, step: step.step + 1 } })),
  };
  expect([...differencesBetween(records, renumbered)]).toEqual([
    { kind: 'step', step: 0, path: 'step', before: '0', after: '1' },
  ]);
});

it('shows a long text around its first change, and a float as a float', () => {
  const [before, after] = ['yes', 'no'].map((word) => ({
    rows: [1, `${'a'.repeat(500)}${word}${'z'.repeat(500)}`],
  }));
  expect(firstChange('output', before, after)).toEqual({
    path: 'output.rows[1]',
    before: expect.stringMatching(/^…a{24}yesz{45}…$/),
    after: expect.stringMatching(/^…a{24}noz{46}…$/),
  });
  expect(firstChange('price', 49, { '$holdfast:number': '24.5' })).toEqual({
    path: 'price',
    before: '49',
    after: '24.5',
  });
});
