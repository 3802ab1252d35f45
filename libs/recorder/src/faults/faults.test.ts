import { readFileSync } from 'node:fs';
import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { canonicalJson, inspectBundle, parseStrictJson } from '#bundle';
import { folderFiles } from '#bundle/node';
import { describeShared, sharedPath } from '../../../../test/support/shared.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { corrupt } from './corrupt.js';
import { applyFault, drawFault, faultPlan } from './faults.js';

describeShared('the reference', () => {
  const vectors = () => JSON.parse(readFileSync(sharedPath('bundles/vectors.json'), 'utf8'));

  it('draws the same faults', () => {
    const { fault_schedule: schedule } = vectors();
    expect(schedule).toHaveLength(42);
    for (const { seed, run_id: runId, step, tool_call_idx: index, tool, rates, fault } of schedule) {
      const drawn = drawFault({ enabled: true, rates }, { seed: BigInt(seed), runId, step, index, tool });
      const spelled =
        drawn && Object.fromEntries(Object.entries(drawn).map(([name, value]) => [name, String(value)]));
      expect(spelled ?? null).toEqual(fault);
    }
  });

  it('corrupts in the same way, and ours leaves the original alone', () => {
    const { corrupt_effect: effects } = vectors();
    expect(effects).toHaveLength(28);
    for (const { input, mask, output } of effects) {
      const value = parseStrictJson(input);
      expect(corrupt(value, BigInt(mask))).toEqual(parseStrictJson(output));
      expect(value).toEqual(parseStrictJson(input));
    }
  });

  it.each([
    ['fault-timeout', { rates: { timeout: 1 } }],
    ['fault-drop', { rates: { drop: 1 } }],
    ['fault-corrupt', { rates: { corrupt: 1 } }],
    ['fault-latency', { rates: { latency: 1 } }],
    ['demo-regressed-faults', { profile: 'stress' }],
    ['demo-regressed', { profile: 'stress', enabled: false }],
  ])('recorded in %s the plan, faults and outcomes that we give', async (name, options) => {
    const { records } = await inspectBundle(folderFiles(sharedPath('bundles/valid', name)), {
      records: true,
    });
    const { seed, chaos_profile } = records.meta.witnessed;
    const plan = faultPlan(options);
    expect(plan).toEqual(chaos_profile);

    const op = records.steps
      .flatMap(({ ops }) => ops)
      .find(({ tool_name }) => tool_name.startsWith('clawdbot'));
    const site = {
      seed,
      runId: records.manifest.run_id,
      step: op.step,
      index: op.tool_call_idx,
      tool: op.tool_name,
    };
    const fault = drawFault(plan, site);
    expect(fault).toEqual(op.fault);

    const request = canonicalJson({ tool_name: op.tool_name, arguments: op.request });
    const stub = { hash: createHash('sha256').update(request).digest('hex'), stub: true };
    const { success, output } = applyFault(fault, { success: true, output: stub });
    expect(success ? output : undefined).toEqual(op.outcome.output);
  });
});

describe('a fault plan', () => {
  it('replaces only the rates that are given', () => {
    expect(faultPlan({ profile: ' CI', rates: { drop: 0.29, latency: -0, corrupt: undefined } })).toEqual({
      enabled: true,
      profile: 'ci',
      schedule_version: 1,
      rates: {
        timeout_per_million: 500,
        drop_per_million: 290_000,
        corrupt_per_million: 100,
        latency_sim_per_million: 0,
      },
    });
    expect(faultPlan().enabled).toBe(false);
  });

  it.each([
    ['stress', 'faults must be an object'],
    [{ profile: 'stres' }, 'no fault profile "stres"'],
    [{ profle: 'ci' }, 'no member "profle"'],
    [{ timeout: 0.1 }, 'no member "timeout"'],
    [{ rates: 0.1 }, 'faults.rates must be an object'],
    [{ rates: { latency_sim: 0.1 } }, 'no member "latency_sim"'],
    [{ enabled: 'false' }, 'true or false'],
    ...[5, -0.1, NaN, '0.1'].map((drop) => [
      { rates: { drop } },
      'the drop rate must be a number from 0 to 1',
    ]),
  ])('refuses %j', (options, words) => {
    expect(() => faultPlan(options)).toThrow(typedError('invalid_faults', words));
  });
});

it('corrupts a member named __proto__ like any other', () => {
  expect(canonicalJson(corrupt(parseStrictJson('{"__proto__":true}'), 1n))).toBe('{"__proto__":false}');
});
