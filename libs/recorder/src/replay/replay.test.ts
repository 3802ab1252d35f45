import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { newOut, record, textIn } from '../../../../test/support/recorded-run.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { typedError } from '../../../../test/support/typed-error.js';

function policyFile(reason) {
  const path = join(temporaryFolder(), 'policy.toml');
  writeFileSync(
    path,
    `schema_version = 1\n[[rules]]\nid = "r"\ntool_pattern = "pay"\nverdict = "block"\nreason = "${reason}"`,
  );
  return path;
}

const policy = policyFile('too much');
const agent =
  ({ tool = () => Math.random(), order = 1, amount = 5, extra = false } = {}) =>
  async (run) => {
    const { look, pay } = run.wrap({ look: tool, pay: tool });
    const results = [await look({ order }), await pay({ amount }).catch(String)];
    return extra ? [...results, await look({}).catch(String)] : results;
  };
const live = await record(agent(), { policy, seed: 7 });
const replay = (changes, options) => record(agent(changes), { replay: live.folder, ...options });

test('a faithful replay runs no tool, and has the seed, the policy digest and the root of its source', async () => {
  const tool = vi.fn(() => 0);
  const again = await replay({ tool }, { seed: 8 });
  expect(tool).not.toHaveBeenCalled();
  expect(again).toMatchObject({
    result: live.result,
    root: live.root,
    replay: { faithful: true, issues: [] },
  });
  expect(again.meta.witnessed).toEqual(live.meta.witnessed);
  expect(JSON.parse(textIn(again.folder, 'tool_transcript.json')).mode).toBe('replay');
});

test.each([
  ['a request', { order: 2 }, ['tool_request_mismatch']],
  ['a refused request', { amount: 6 }, ['phantom_request_mismatch']],
  ['the number of calls', { extra: true }, ['transcript_length_mismatch', 'unexpected_tool_request']],
])('a change in %s is in drift_report.json', async (_, changes, types) => {
  const drifted = await replay(changes);
  const issues = types.map((type) => ({ type }));
  expect(drifted.replay).toMatchObject({ faithful: false, issues });
  expect(JSON.parse(textIn(drifted.folder, 'drift_report.json'))).toMatchObject({ drifted: true, issues });
});

test('a changed thought is no drift issue, but the replay is not faithful', async () => {
  const { folder } = await record((run) => run.step({ thought: 'one' }));
  const other = await record((run) => run.step({ thought: 'two' }), { replay: folder });
  expect(other.replay).toEqual({ faithful: false, issues: [] });
});

test.each([
  ['"0.', '"1.'],
  ['{', ''],
])('a source with %s edited is refused before anything is written', async (from, to) => {
  const { folder } = await record(agent());
  writeFileSync(
    join(folder, 'tool_transcript.json'),
    textIn(folder, 'tool_transcript.json').replace(from, to),
  );
  const out = newOut();
  await expect(record(agent(), { out, replay: folder })).rejects.toEqual(typedError('bad_replay_source'));
  expect(existsSync(out)).toBe(false);
});

test('a policy other than the recorded one is refused, since it would not be applied', async () => {
  expect(await replay({}, { policy })).toMatchObject({ root: live.root });
  await expect(replay({}, { policy: policyFile('other') })).rejects.toEqual(
    typedError('invalid_option', 'policy'),
  );
});

test('the calls that a tool made itself are carried over', async () => {
  const nesting = async (run) => [
    await run.call('outer', {}, async () => 1 + (await run.call('inner', {}, () => Math.random()))),
    await run.call('after', {}, () => Math.random()),
  ];
  const source = await record(nesting);
  expect(source.steps.map(({ role }) => role)).toEqual(['assistant', 'assistant within call 0', 'assistant']);
  expect(await record(nesting, { replay: source.folder })).toMatchObject({
    result: source.result,
    root: source.root,
  });
});
