// Bundles with start and approval steps, written event by event, so that a test can also write what no recorder would.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  ABANDONED_FACTOR,
  agentMeta,
  canonicalJson,
  formatBundle,
  OBSERVED_SOURCE,
  RECOVERED_FACTOR,
} from '#bundle';

export const start = (call, tool = 'pay', args: unknown = {}) => ({
  role: '$holdfast:start',
  action: canonicalJson({ arguments: args, call, tool }),
});

export const approval = (call, approved, more = {}) => ({
  role: '$holdfast:approval',
  action: canonicalJson({ approved, by: 'on-call', call, ...more }),
});

export const ok = (output) => ({ outcome: { kind: 'ok', output } });
export const failed = (error_kind) => ({ outcome: { kind: 'err', error: { error_kind } } });
export const BLOCKED = { disposition: 'blocked', rule_id: 'ask', reason: 'denied' };

/** The step in which a call ends. */
export const end = (call, tool = 'pay', args: unknown = {}, answer: object = ok(null)) => ({
  ops: [{ tool_call_idx: call, tool_name: tool, request: args, ...answer }],
});

/** `script` has any members of each step, and its `ops`. */
export function scriptedRecords(script) {
  const steps = script.map(({ ops = [], ...members }, step) => ({
    step,
    role: 'assistant',
    thought: '',
    action: '',
    is_final: false,
    tool_requests: ops.map(({ tool_name, request }) => ({ tool_name, arguments: request })),
    ...members,
  }));
  const ops = script.flatMap(({ ops = [] }, i) => ops.map((op) => ({ ...op, step: steps[i].step })));
  return { steps, ops };
}

/** A bundle whose hashes are all right. */
export function scriptedBundle(script, { recovered = false, abandoned = false, observed = false } = {}) {
  const meta = agentMeta();
  if (recovered) meta.provenance.variability_factors.push(RECOVERED_FACTOR);
  if (abandoned) meta.provenance.variability_factors.push(ABANDONED_FACTOR);
  if (observed) meta.witnessed.entropy_sources.push(OBSERVED_SOURCE);
  return formatBundle({ agent: 'test-agent', meta, ...scriptedRecords(script) });
}

export function writeScriptedBundle(folder, script, options?) {
  const bundle = scriptedBundle(script, options);
  mkdirSync(folder, { recursive: true });
  for (const [name, bytes] of bundle.files) writeFileSync(join(folder, name), bytes);
  return { folder, ...bundle };
}

/** One approved call, one denied, and one that a crash left open. */
export const CRASHED_RUN = [
  start(0, 'wait'),
  start(1),
  approval(1, true),
  end(1),
  start(2),
  approval(2, false),
  end(2, 'pay', {}, BLOCKED),
  end(0, 'wait', {}, failed('drop')),
];

export const SOUND_SCRIPTS = {
  'calls that end out of order': [start(0, 'a', [1]), start(1, 'b'), end(1, 'b'), end(0, 'a', [1])],
  'a name in capitals': [start(0, 'größe'), end(0, 'GRÖßE')],
  'an integer of 64 bits': [start(0, 'pay', 2n ** 63n), end(0, 'pay', 2n ** 63n)],
  'an approval with a note': [start(0), approval(0, true, { note: '' }), end(0)],
  'an approved call that was blocked after all': [start(0), approval(0, true), end(0, 'pay', {}, BLOCKED)],
  'a denied call that a crash left open': [start(0), approval(0, false), end(0, 'pay', {}, failed('drop'))],
  'a role that is only like ours': [{ role: '$holdfast:started', action: 'x' }],
  'a crash': CRASHED_RUN,
};

const MALFORMED = 'is not in the form that the recorder writes';
const startWith = (members) => [{ ...start(0), ...members }, end(0)];
const denied = (answer) => [start(0), approval(0, false), end(0, 'pay', {}, answer)];

/** What is wrong, the script, and part of the message. */
export const FORGED_SCRIPTS: [string, object[], string][] = [
  ['a dropped call', [start(0)], 'step 0, a start step, names call 0, which is not in the run'],
  ['a negative index', [start(-1), end(0)], 'names call -1'],
  ['another tool', [start(0), end(0, 'look')], 'requests "pay", but the transcript has call 0 ("look")'],
  ['a start in capitals', [start(0, 'PAY'), end(0, 'PAY')], 'requests "PAY"'],
  ['other arguments', [start(0, 'pay', [1]), end(0, 'pay', [true])], 'has other arguments than call 0'],
  ['other arguments of a refusal', [start(0), end(0, 'pay', 1, BLOCKED)], 'has other arguments'],
  ['swapped indexes', [start(0, 'a'), start(1, 'b'), end(1, 'a'), end(0, 'b')], 'requests "a"'],
  ['a late start', [end(0), start(0)], 'comes after call 0 ("pay"), which ended in step 0'],
  ['a late approval', [start(0), end(0), approval(0, true)], 'step 2, an approval step, comes after'],
  ['two starts', [start(0), start(0), end(0)], 'is the second for call 0 ("pay"), after step 0'],
  ['an overruled denial', [start(0), approval(0, false), approval(0, true), end(0)], 'has a result'],
  ['two approvals', [start(0), approval(0, true), approval(0, true), end(0)], 'is the second'],
  ['an approval with no start', [approval(0, true), end(0)], 'has no start step'],
  ['an approval before its start', [approval(0, true), start(0), end(0)], 'has no start step'],
  ['an approval of no call', [start(0), approval(1, true), end(0)], 'names call 1'],
  ['a denied call with an output', denied(ok(1)), 'denies call 0 ("pay"), but that call has a result'],
  ['a denied call with an error', denied(failed('tool_error')), 'has a result'],
  [
    'a denied call with a fault',
    denied({ ...failed('drop'), fault: { kind: 'drop', domain: 'd' } }),
    'has a result',
  ],
  ['a thought', startWith({ thought: 'x' }), MALFORMED],
  ['a final start', startWith({ is_final: true }), MALFORMED],
  ['a start that holds its call', [{ ...start(0), ...end(0) }], MALFORMED],
  ['no JSON', startWith({ action: '{' }), MALFORMED],
  ['a list', startWith({ action: '[{},0,"pay"]' }), MALFORMED],
  ['white space', startWith({ action: `${start(0).action} ` }), MALFORMED],
  ['no arguments', startWith({ action: '{"call":0,"tool":"pay"}' }), MALFORMED],
  ['an index as text', [start('0'), end(0)], MALFORMED],
  ["an approval's action", startWith({ action: approval(0, true).action }), MALFORMED],
  ['a further member', [start(0), approval(0, true, { x: 1 }), end(0)], MALFORMED],
  ['a null note', [start(0), approval(0, true, { note: null }), end(0)], MALFORMED],
  ['a decision as a number', [start(0), approval(0, 1), end(0)], MALFORMED],
];
