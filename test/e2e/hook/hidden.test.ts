import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEED } from '../../support/fuzz.js';
import { filesWith } from '../../support/hidden-files.js';
import { collectorForTest } from '../collector/scene.js';
import { end, prompt, request, resultOf, Scene } from './scene.js';

const SECRET = 'Ada-Lovelace-4711';

/** `plain` and `hiding` are the hook's flags. It starts in the clear, hides, and then loses the flag again. */
async function expectHiddenSecondRun(scene, plain, hiding) {
  const send = async (event, flags) =>
    (await scene.send({ ...event, cwd: `/home/${flags === hiding ? SECRET : 'x'}` }, { flags })).decision;
  const [listed, removed] = [`ls ${SECRET}`, `rm ${SECRET}`].map((command, i) =>
    request(`t${i}`, 'Bash', { command }),
  );
  await send(prompt(), plain);
  await send(prompt(SECRET), hiding);
  expect([await send(listed, hiding), await send(listed, hiding), await send(removed, hiding)]).toEqual([
    'proceed',
    'proceed',
    'deny',
  ]);
  await send(resultOf(listed, SECRET), plain);
  await send(resultOf(listed, SECRET), plain);
  expect(filesWith(scene.folder, SECRET)).toEqual(['runs/c1-2/hidden_values.jsonl']);
  await send(end(), plain);

  const [first, second] = [await scene.bundle('c1'), await scene.bundle('c1-2')];
  expect([first.hidden, first.labels.cwd]).toEqual([undefined, '/home/x']);
  expect([second.hidden, second.calls]).toMatchObject([
    { shown: 4, missing: [] },
    { executed: 1, blocked: 1 },
  ]);
  expect(filesWith(scene.folder, SECRET)).toEqual(['runs/c1-2/hidden_values.jsonl']);
}

test('with --hide a conversation goes on in a hidden run, which stays hidden', async () => {
  const scene = new Scene();
  await expectHiddenSecondRun(scene, scene.flags, [...scene.flags, '--hide']);
});

test('with --collector, --hide has a collector hide the conversation even if it hides nothing else', async () => {
  const scene = new Scene();
  const { url } = await collectorForTest({ out: scene.out, flags: ['--policy', scene.policy] });
  await expectHiddenSecondRun(scene, ['--collector', url], ['--hide', '--collector', url]);
});

test("a collector's --hide hides a conversation whose hook has none", async () => {
  const scene = new Scene();
  const { url } = await collectorForTest({ out: scene.out, flags: ['--hide'] });
  for (const event of [{ ...prompt(SECRET), cwd: SECRET }, end()])
    await scene.send(event, { flags: ['--collector', url] });
  await scene.bundle();
  expect(filesWith(scene.folder, SECRET)).toEqual(['runs/c1/hidden_values.jsonl']);
});

test('whatever a call holds is in no file but the openings, and in no reply', async () => {
  const scene = new Scene();
  const flags = [...scene.flags, '--hide'];
  const values = fc.sample(fc.jsonValue({ maxDepth: 2 }), { seed: SEED, numRuns: 4 });
  for (const [i, any] of values.entries()) {
    const value = { [SECRET]: [SECRET, any] };
    // The policy's condition fails on a Bash call that has no command.
    const requested = request(`t${i}`, i % 2 ? 'Bash' : 'Read', value);
    for (const event of [requested, resultOf(requested, value)]) {
      const { stdout, stderr } = await scene.send(event, { flags });
      expect(stdout + stderr).not.toContain(SECRET);
      expect(filesWith(scene.folder, SECRET)).toEqual(['runs/c1/hidden_values.jsonl']);
    }
  }
  await scene.send(end(), { flags });
  expect(await scene.bundle()).toMatchObject({ calls: { executed: 4, blocked: 2 }, hidden: { missing: [] } });
  expect(filesWith(scene.folder, SECRET)).toEqual(['runs/c1/hidden_values.jsonl']);
});

test('the printed settings keep --hide, and --hide=false is refused', async () => {
  const scene = new Scene();
  for (const flags of [scene.flags, ['--collector', 'http://127.0.0.1:4318']]) {
    const { stdout } = await scene.send('', { flags: [...flags, '--hide', '--print-config'] });
    expect(stdout.match(/"command": .*/g)).toEqual(stdout.match(/"command": .* --hide".*/g));
  }
  const reply = await scene.send(request('t'), { flags: [...scene.flags, '--hide=false'] });
  expect(reply).toMatchObject({
    decision: 'deny',
    message: expect.stringContaining('--hide takes no value'),
  });
});
