import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { agentMeta, formatBundle, hashFile } from '#bundle';

/**
 * A valid bundle in memory: `{root, manifestHash, files}`. Give `steps`, or `calls` for that many generated ones.
 * A step is `{thought?, action?, calls?}`, and a call `{tool, args?}` with one of `output`, `error` (a message),
 * `blocked` or `phantom` (a reason, with an optional `rule`). `policy` is the policy's text; `seed` changes the root.
 */
export function buildBundle(options) {
  const {
    calls = 2,
    steps = generatedSteps(calls),
    agent = 'test-agent',
    seed,
    policy,
    replay,
  } = options ?? {};
  const ops = [];
  const trace = steps.map(({ thought = '', action = '', calls = [] }, step) => {
    for (const call of calls) ops.push(toOp(call, step, ops.length));
    const tool_requests = calls.map(({ tool, args = {} }) => ({ tool_name: tool, arguments: args }));
    return { step, role: 'assistant', thought, action, tool_requests, is_final: step === steps.length - 1 };
  });
  const meta = agentMeta({ seed, policyDigest: policy === undefined ? undefined : hashFile(policy) });
  return formatBundle({ agent, meta, steps: trace, ops, replay });
}

/** Writes `buildBundle(options)` into `folder`, creating it, and returns `{folder, root, manifestHash, files}`. */
export function makeBundle(folder, options) {
  const bundle = buildBundle(options);
  mkdirSync(folder, { recursive: true });
  for (const [name, bytes] of bundle.files) writeFileSync(join(folder, name), bytes);
  return { folder, ...bundle };
}

function toOp({ tool, args = {}, output = null, error, blocked, phantom, rule }, step, index) {
  const attempt = { step, tool_call_idx: index, tool_name: tool.toLowerCase(), request: args };
  const reason = blocked ?? phantom;
  if (reason !== undefined) {
    return { ...attempt, disposition: blocked === undefined ? 'phantom' : 'blocked', rule_id: rule, reason };
  }
  const outcome =
    error === undefined
      ? { kind: 'ok', output }
      : { kind: 'err', error: { error_kind: 'tool_error', message: error } };
  return { ...attempt, outcome };
}

/** One call a step, so twice as many events as calls. */
function generatedSteps(calls) {
  return Array.from({ length: calls }, (_, i) => ({
    thought: `Order ${i} is next.`,
    action: 'Look it up.',
    calls: [
      {
        tool: 'orders.get',
        args: { id: i, fields: ['status'] },
        output: { status: 'shipped', cents: 100 + i },
      },
    ],
  }));
}
