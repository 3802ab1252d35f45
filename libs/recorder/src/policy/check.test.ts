import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  agentMeta,
  APPROVAL_ROLE,
  canonicalJson,
  formatBundle,
  omitted,
  RECOVERED_FACTOR,
  START_ROLE,
} from '#bundle';
import { newOut, policyFile, record } from '../../../../test/support/recorded-run.js';
import { checkPolicy } from './check.js';
import { BY_DEFAULT } from './gate.js';
import { loadPolicy } from './policy.js';

const fileOf = (verdict, more) =>
  policyFile('schema_version = 2\ndefault = "allow"', { tool_pattern: 'pay', verdict, ...more });
const policyOf = (...rule) => loadPolicy(fileOf(...rule));

/** A bundle as any recorder might write it, honest or not. The calls start in order, and end in the opposite one. */
function bundleOf(calls, { recovered, policyDigest } = {}) {
  const steps = [];
  const add = (role, action, tool_requests = []) =>
    steps.push({ step: steps.length, role, thought: '', action, tool_requests, is_final: false }) - 1;
  const requests = calls.map(({ tool = 'pay', args = {}, approved }, call) => {
    add(START_ROLE, canonicalJson({ arguments: args, call, tool }));
    if (approved !== undefined) add(APPROVAL_ROLE, canonicalJson({ approved, by: 'someone', call }));
    return { tool_name: tool, arguments: args };
  });
  const ops = [...calls.keys()].reverse().map((i) => ({
    step: add('assistant', '', [requests[i]]),
    tool_call_idx: i,
    tool_name: requests[i].tool_name,
    request: requests[i].arguments,
    ...calls[i].answer,
  }));
  const meta = agentMeta({ policyDigest });
  if (recovered) meta.provenance.variability_factors = [RECOVERED_FACTOR];
  const folder = newOut();
  mkdirSync(folder);
  for (const [name, bytes] of formatBundle({ agent: 'a', meta, steps, ops: ops.reverse() }).files)
    writeFileSync(join(folder, name), bytes);
  return folder;
}

const RAN = { outcome: { kind: 'ok', output: null } };
const DROP = { outcome: { kind: 'err', error: { error_kind: 'drop' } } };
const BLOCKED = { disposition: 'blocked', rule_id: 'old', reason: 'why' };
const NO_MARK = { disposition: 'blocked', reason: 'the log did not acknowledge the mark' };

function outcomeOf({ differences, undecided }) {
  if (differences.length > 0) return 'differs';
  return undecided.length > 0 ? 'undecided' : 'agrees';
}

it.each([
  // For the verdicts allow, ask, block and phantom.
  ['ran', { answer: RAN }, 'agrees differs differs differs'],
  ['threw a drop', { answer: DROP }, 'agrees differs differs differs'],
  ['was approved', { answer: RAN, approved: true }, 'differs agrees differs differs'],
  ['was approved, but had no mark', { answer: NO_MARK, approved: true }, 'differs agrees differs differs'],
  ['was denied', { answer: BLOCKED, approved: false }, 'differs agrees differs differs'],
  ['was blocked', { answer: BLOCKED }, 'differs differs agrees differs'],
  [
    'had no approver',
    { answer: { ...BLOCKED, reason: 'why (there is no approver)' } },
    'differs agrees agrees differs',
  ],
  [
    'was blocked by default',
    { answer: { ...NO_MARK, reason: BY_DEFAULT.reason } },
    'differs differs agrees differs',
  ],
  ['was a phantom', { answer: { ...BLOCKED, disposition: 'phantom' } }, 'differs differs differs agrees'],
  ['had no mark', { answer: NO_MARK }, 'agrees differs differs differs'],
  ['was open at a crash', { answer: DROP, recovered: true }, 'agrees undecided undecided undecided'],
  [
    'was denied before a crash',
    { answer: DROP, approved: false, recovered: true },
    'differs agrees differs differs',
  ],
  [
    'was denied, and then dropped with no crash',
    { answer: DROP, approved: false },
    'differs differs differs differs',
  ],
])('compares each verdict with a call that %s', async (_, call, expected) => {
  const bundle = bundleOf([call], call);
  const outcomes = [];
  for (const verdict of ['allow', 'ask', 'block', 'phantom'])
    outcomes.push(outcomeOf(await checkPolicy(await policyOf(verdict), bundle)));
  expect(outcomes.join(' ')).toBe(expected);
});

it('takes an approval only for its own call', async () => {
  const bundle = bundleOf([{ answer: RAN, approved: true }, { answer: RAN }]);
  expect((await checkPolicy(await policyOf('ask'), bundle)).differences).toMatchObject([
    { call: 1, tool: 'pay', recorded: { treatment: 'ran' }, judged: { verdict: 'ask', ruleId: 'r' } },
  ]);
});

it("wants the same rule of the run's own policy", async () => {
  const policy = await policyOf('block');
  const found = await checkPolicy(policy, bundleOf([{ answer: BLOCKED }], { policyDigest: policy.digest }));
  expect(found).toMatchObject({ samePolicy: true, differences: [{ recorded: { ruleId: 'old' } }] });
});

it('counts the history in the order in which calls started', async () => {
  const policy = await policyOf('block', { history_tool_pattern: 'pay', history_max_calls: 1 });
  expect(outcomeOf(await checkPolicy(policy, bundleOf([{ answer: RAN }, { answer: BLOCKED }])))).toBe(
    'agrees',
  );
  const afterSecret = bundleOf([{ answer: RAN, tool: '__secret__' }, { answer: RAN }]);
  expect((await checkPolicy(policy, afterSecret)).undecided).toHaveLength(2);
});

it('cannot tell only where a condition needs what is withheld', async () => {
  const bundle = bundleOf(
    [{ to: 'a', key: '__secret__' }, { to: '__secret__' }, omitted(1e8, 'ab')].map((args) => ({
      answer: RAN,
      args,
    })),
  );
  const found = await checkPolicy(await policyOf('block', { when: 'args.to == "b"' }), bundle);
  expect(found).toMatchObject({ differences: [], undecided: [{ call: 1 }, { call: 2 }] });
  expect(outcomeOf(await checkPolicy(await policyOf('allow'), bundle))).toBe('agrees');
});

it('cannot tell for a call that was blocked over a member which is not recorded', async () => {
  const policy = fileOf('block', { when: 'has(args.force) && args.force' });
  const hiding = [
    Object.assign(Object.create({ force: true }), { a: 1 }),
    Object.defineProperty({}, 'force', { value: true }),
  ];
  const { folder, ops } = await record(
    (run) => Promise.allSettled(hiding.map((args) => run.tool('pay', async () => 'paid')(args))),
    { policy },
  );
  expect(ops.map((op) => op.disposition)).toEqual(['blocked', 'blocked']);
  expect(await checkPolicy(await loadPolicy(policy), folder)).toMatchObject({
    differences: [],
    undecided: [{ call: 0 }, { call: 1 }],
  });
});

it('agrees with the gate on a real run', async () => {
  const policy = fileOf('phantom', { when: 'args.cents > 100' });
  const amounts = [5, 100.5, 2n ** 64n, NaN, '500', undefined];
  const { folder, ops } = await record(
    (run) => Promise.allSettled(amounts.map((cents) => run.call('Pay', { cents }, () => 'paid'))),
    { policy },
  );
  expect(ops.map((op) => op.disposition ?? 'ran').join(' ')).toBe(
    'ran phantom phantom blocked blocked blocked',
  );
  expect(await checkPolicy(await loadPolicy(policy), folder)).toMatchObject({
    samePolicy: true,
    calls: 6,
    differences: [],
    undecided: [],
  });
});
