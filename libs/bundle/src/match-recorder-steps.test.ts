import { expect, it } from 'vitest';
import {
  CRASHED_RUN,
  end,
  failed,
  FORGED_SCRIPTS,
  scriptedBundle,
  SOUND_SCRIPTS,
  start,
} from '../../../test/support/scripted-run.js';
import { checkConsistency, inspectBundle, memoryFiles, recomputeRoot } from './index.js';

const filesOf = (script, options?) => memoryFiles(scriptedBundle(script, options).files);

it.each(Object.entries(SOUND_SCRIPTS))('accepts %s', async (_name, script) => {
  expect(await inspectBundle(filesOf(script))).toMatchObject({ intact: true, findings: [] });
});

it.each(FORGED_SCRIPTS)("refuses %s, though Cogitator's checks pass", async (_name, script, words) => {
  const files = filesOf(script);
  for (const rootOnly of [false, true]) {
    const { intact, findings } = await inspectBundle(files, { rootOnly });
    expect(intact).toBe(false);
    expect(findings[0]).toEqual({
      code: 'recorder_step_mismatch',
      scope: 'run',
      file: 'agent_trace.json',
      message: expect.stringContaining(words),
    });
  }
  const { expected, computed } = await recomputeRoot(files);
  expect(computed).toBe(expected);
  expect((await checkConsistency(files)).issues).toEqual([]);
});

it('lists only the first few steps that are wrong', async () => {
  const { findings } = await inspectBundle(filesOf(Array.from({ length: 50 }, (_, call) => start(call))));
  expect(findings).toHaveLength(10);
});

it('counts approvals and drops, and says that a run was recovered', async () => {
  expect(await inspectBundle(filesOf(CRASHED_RUN, { recovered: true }))).toMatchObject({
    calls: { executed: 2, blocked: 1, phantom: 0 },
    approvals: { approved: 1, denied: 1 },
    dropped: 1,
    recovered: true,
  });
});

it('says none of that of a run whose only drop was injected', async () => {
  const injected = { ...failed('drop'), fault: { kind: 'drop', domain: 'pay' } };
  const inspection = await inspectBundle(filesOf([start(0), end(0, 'pay', {}, injected)]));
  for (const member of ['approvals', 'dropped', 'recovered']) expect(inspection).not.toHaveProperty(member);
});
