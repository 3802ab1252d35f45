import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { canonicalJson, parseStrictJson } from '#bundle';
import { record, textIn } from '../../../test/support/recorded-run.js';
import { describeShared, sharedPath } from '../../../test/support/shared.js';
import { ToolError } from './errors.js';

const FILES = ['agent_trace.json', 'tool_transcript.json', 'hash_chain.txt', 'witness_root.txt'];
const jsonIn = (folder, name) => parseStrictJson(textIn(folder, name));
const reference = (name) => sharedPath('bundles/valid', name);
const filesOf = (folder, names) => names.map((name) => textIn(folder, name));

const digestOf = (value) => createHash('sha256').update(canonicalJson(value)).digest('hex');

/** Cogitator's built-in responses. */
function stub({ tool_name, arguments: args }) {
  if (tool_name === 'llm.generate') {
    const content = `STUB:${digestOf(args).slice(0, 16)} model=${args.model} msgs=${args.messages.length}`;
    return { success: true, output: { content, schema_version: 1 } };
  }
  const hash = digestOf({ arguments: args, tool_name: tool_name.toLowerCase() });
  return { success: true, output: { hash, stub: true } };
}

function toolFor(call) {
  const { success, output, simulated_latency_ms } = call.response ?? stub(call);
  const dispatch = () => {
    if (success) return output;
    throw new ToolError(
      output.error ?? 'tool_error',
      typeof output.message === 'string' ? output.message : undefined,
    );
  };
  return {
    name: call.tool_name,
    arguments: call.arguments,
    dispatch,
    simulatedLatencyMs: simulated_latency_ms,
  };
}

const play = (steps) => async (run) => {
  for (const { step, role, thought, action, is_final, calls } of steps) {
    await run.step({ number: step, role, thought, action, final: is_final, calls: calls.map(toolFor) });
  }
};

const scriptOf = (folder, respond = () => undefined) =>
  jsonIn(folder, 'agent_trace.json').map((step) => ({
    ...step,
    calls: step.tool_requests.map((request) => ({ ...request, response: respond() })),
  }));

describeShared('runs that Cogitator recorded', () => {
  test('each script gives the same files, byte for byte', async () => {
    const scripts = Object.entries(jsonIn(sharedPath('bundles'), 'scripts.json'));
    expect(scripts).toHaveLength(8);
    for (const [name, { seed, policy, steps }] of scripts) {
      const { folder } = await record(play(steps), { seed, policy: policy && sharedPath('bundles', policy) });
      expect([name, ...filesOf(folder, FILES)]).toEqual([name, ...filesOf(reference(name), FILES)]);
    }
  });

  test("the ordeal's steps and responses give the golden root, and the same manifest", async () => {
    const golden = reference('ordeal-seed42');
    const calls = jsonIn(golden, 'tool_transcript.json')['entries'];
    const steps = scriptOf(golden, () => ({ success: true, output: calls.shift().outcome.output }));
    const { folder, root } = await record(play(steps), {
      agent: 'ordeal',
      seed: 42,
      witnessed: { case_filter: 0, pass_threshold: 'f32:0x3F000000' },
      provenance: jsonIn(golden, 'meta.json').provenance,
    });
    expect(root).toMatch(/^9eeaea60/);
    const names = [...FILES, 'witness_manifest.json'];
    expect(filesOf(folder, names)).toEqual(filesOf(golden, names));
  });

  const FAULTS = ['timeout', 'drop', 'corrupt', 'latency'];

  test.each(FAULTS)('the %s fault strikes the same calls in the same way', async (fault) => {
    const folder = reference(`fault-${fault}`);
    const { seed, chaos_profile, case_filter } = jsonIn(folder, 'meta.json').witnessed;
    const { enabled, profile } = chaos_profile;
    const rates = Object.fromEntries(
      Object.entries(chaos_profile.rates).map(([name, rate]) => [name.split('_')[0], rate / 1e6]),
    );
    const runId = jsonIn(folder, 'witness_manifest.json').run_id;
    const options = { seed, runId, faults: { enabled, profile, rates }, witnessed: { case_filter } };
    const made = await record(play(scriptOf(folder)), options);
    expect(filesOf(made.folder, FILES)).toEqual(filesOf(folder, FILES));
  });

  test.each([
    'ordeal-seed42',
    'mixed-ops',
    'integer-limits',
    'seed-u64-max',
    'fault-corrupt',
    'policy-block',
  ])('a replay of %s has its root', async (name) => {
    const { root, replay } = await record(play(scriptOf(reference(name))), { replay: reference(name) });
    expect({ root: `${root}\n`, replay }).toEqual({
      root: textIn(reference(name), 'witness_root.txt'),
      replay: { faithful: true, issues: [] },
    });
  });
});
