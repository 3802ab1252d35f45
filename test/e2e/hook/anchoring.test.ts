import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { holdfast } from '../../support/cli.js';
import { MOCK_TOKEN, problem, startMockLog } from '../../support/mock-log.js';
import { end, eventually, prompt, request, resultOf, Scene } from './scene.js';

async function anchoredScene() {
  const [log, scene] = [await startMockLog(), new Scene()];
  const trust = join(scene.folder, 'trust.txt');
  writeFileSync(trust, log.trust);
  Object.assign(scene.env, { HOLDFAST_TRUST: trust, HOLDFAST_TOKEN: MOCK_TOKEN });
  scene.flags.push('--run-prefix', 'desk/');
  const receipt = () => eventually(() => expect(existsSync(join(scene.out, 'c1.tlog-proof'))).toBe(true));
  const verify = () =>
    holdfast(['verify', join(scene.out, 'c1'), '--trust', trust, '--recorder', 'mock', '--run', 'desk/c1']);
  return { log, scene, receipt, verify };
}

test('the last event is marked with no further hook, and the end is anchored', async () => {
  const { log, scene, receipt, verify } = await anchoredScene();
  await scene.decisions(prompt(), request('a'), resultOf(request('a')));
  const { index } = JSON.parse(readFileSync(join(scene.out, 'c1/journal.jsonl.summary'), 'utf8'));
  const entries = () => [...log.log.leaves.keys()].map((at) => log.log.entry(at));
  await eventually(() => expect(entries().at(-1)).toMatchObject({ run: 'desk/c1', root: index.root }));

  await scene.send(end());
  await receipt();
  expect((await verify()).status).toBe(0);
  expect(scene.problems).toBe('');
});

test('two agents with one folder send their runs each to its own log', async () => {
  const [first, second] = [await anchoredScene(), await anchoredScene()];
  const { out } = first.scene;
  const codex = { agent: 'codex', flags: ['--out', out], env: second.scene.env };
  await first.scene.send(prompt());
  for (const event of [prompt(), end()]) await first.scene.send({ ...event, session_id: 'c2' }, codex);
  await first.scene.send(end());
  await first.receipt();
  await eventually(() => expect(existsSync(join(out, 'c2.tlog-proof'))).toBe(true));
  const runsIn = ({ log: { log } }) => [...new Set([...log.leaves.keys()].map((at) => log.entry(at).run))];
  expect([runsIn(first), runsIn(second)]).toEqual([['desk/c1'], ['c2']]);
});

test('no hook waits for the log, and one process in the background serves them all', async () => {
  const { log, scene, receipt } = await anchoredScene();
  let wake;
  const awake = new Promise((resolve) => (wake = resolve));
  log.intercept = (_request, honest) => awake.then(honest);
  const pids = new Set();
  for (const event of [prompt(), request('a'), resultOf(request('a')), end()]) {
    expect((await scene.send(event)).decision).toBe('proceed');
    pids.add(readFileSync(join(scene.out, '.hooks/claude-code.pid'), 'utf8'));
  }
  expect(pids.size).toBe(1);
  await scene.bundle();
  wake();
  await receipt();
});

test('a failure in the background is reported, and a later hook anchors the run', async () => {
  const { log, scene, receipt, verify } = await anchoredScene();
  log.intercept = () => problem(401, 'unauthorized');
  await scene.decisions(prompt(), end());
  await eventually(() => expect(scene.problems).toMatch(/c1: it is sealed, and a later hook will try again/));
  expect(scene.problems).not.toContain(MOCK_TOKEN);
  expect(await scene.seal()).toMatchObject({
    status: 3,
    stdout: expect.stringMatching(/it is not anchored/),
  });

  log.intercept = (_request, honest) => honest();
  expect((await scene.send({ ...prompt(), session_id: 'c2' })).message).toMatch(
    /see .*\.hooks\/problems\.log/,
  );
  await receipt();
  expect((await verify()).status).toBe(0);
  await scene.seal();
});

test('--seal with no credential leaves a run that was started with a log for one who has it', async () => {
  const { scene, receipt } = await anchoredScene();
  await scene.send(prompt());
  const pid = Number(readFileSync(join(scene.out, '.hooks/claude-code.pid'), 'utf8'));
  process.kill(pid, 'SIGKILL');
  const bare = await scene.seal({ env: { HOLDFAST_TRUST: undefined, HOLDFAST_TOKEN: undefined } });
  expect(bare).toMatchObject({ status: 2, stderr: expect.stringMatching(/needs that log and credential/) });
  expect(await scene.seal()).toMatchObject({ status: 0, stdout: expect.stringMatching(/the receipt is/) });
  await receipt();
});
