// An agent runs the tool after a hook that crashes or is slow. So each of these must be a refusal in its protocol.
import { execFileSync } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, test } from 'vitest';
import { lockDataFolder } from '#service/lock';
import { end, prompt, request, resultOf, Scene, stop } from './scene.js';

const refusal = (expect, message) => ({ decision: 'deny', message: expect.stringMatching(message) });

async function withServer(answer, use) {
  const server = createServer(answer);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  try {
    return await use(new Scene({ flags: ['--collector', `http://127.0.0.1:${server.address().port}`] }));
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

// Together, since the first four wait for the hook's own deadline.
describe.concurrent('a call is refused', () => {
  test('when stdin never ends', async ({ expect }) => {
    const { child, reply } = new Scene().start();
    child.stdin.write(JSON.stringify(request('a')));
    expect(await reply).toMatchObject(refusal(expect, /waited \d+ s for the end of the event/));
  });

  test('when the lock is never released, and the end is sealed afterwards', async ({ expect }) => {
    const scene = new Scene();
    await scene.send(prompt());
    const lock = await lockDataFolder(join(scene.out, 'c1'));
    expect(await scene.send(request('a'))).toMatchObject(refusal(expect, /another process to let go of/));
    expect(await scene.decisions(end())).toEqual(['proceed']);
    await lock.release();
    expect((await scene.bundle()).ops).toEqual([]);
  });

  test('when the collector is silent', async ({ expect }) => {
    const reply = await withServer(
      () => {},
      (scene) => scene.send(request('a')),
    );
    expect(reply).toMatchObject(refusal(expect, /waited \d+ s for the collector at/));
  });

  test('when the collector is down', async ({ expect }) => {
    const reply = await withServer(
      ({ socket }) => socket.destroy(),
      (scene) => scene.send(request('a')),
    );
    expect(reply).toMatchObject(refusal(expect, /the collector at/));
  });

  test.for(['{}', '{"recorded":"request"}', '<html>'])(
    'when something else answers %s',
    async (body, { expect }) => {
      const reply = await withServer(
        (_, response) => response.end(body),
        (scene) => scene.send(request('a')),
      );
      expect(reply).toMatchObject(refusal(expect, /not as a collector does/));
    },
  );

  test.for([
    ['--out runs --policy policy.toml --verbose', /unknown option '--verbose'/],
    ['--out runs --polcy rules', /unknown option '--polcy'/],
    ['--out runs --policy', /--policy has no value/],
    ['--out runs --policy=policy.toml --policy policy.toml', /given twice/],
    ['--out my runs --policy policy.toml', /put quotes around a path/],
    ['--policy policy.toml', /give --out or --collector/],
    ['--out runs --policy missing.toml', /missing.toml does not exist/],
    ['--out policy.toml --policy policy.toml', /policy.toml/],
    ['--out runs --policy policy.toml --run-prefix a*b', /cannot name a run/],
    ['--out runs --policy policy.toml --key missing.key', /no trust file/],
    ['--collector localhost:4318', /must be a URL like/],
    ['--collector http://127.0.0.1:4318 --policy policy.toml', /--policy cannot go with --collector/],
    ['--collector http://127.0.0.1:4318 --run-prefix p', /--run-prefix cannot go with --collector/],
  ])('for the flags %s', async ([flags, message], { expect }) => {
    const reply = await new Scene({ flags: flags.split(' ') }).send(request('a'));
    expect(reply).toMatchObject({ ...refusal(expect, message), status: 0 });
  });

  test('for an unknown agent, by the status alone', async ({ expect }) => {
    const scene = new Scene({ agent: 'claude' });
    expect(await scene.send(request('a'))).toMatchObject({ ...refusal(expect, /is no agent/), status: 2 });
    expect((await scene.send(stop())).status).toBe(1);
  });

  const twice = JSON.stringify(request('a')).replace('"command"', '"command":"rm x","command"');
  test.for([
    ['empty', '', /is empty/],
    ['cut short', JSON.stringify(request('a')).slice(0, -9), /is not JSON/],
    ['not UTF-8', Buffer.from('\ufeff{}', 'utf16le'), /is not UTF-8/],
    ['no event', '[]', /hook_event_name is missing/],
    ['ambiguous in its arguments', twice, /names a JSON member twice/],
    [
      'ambiguous in its name',
      JSON.stringify(request('a')).replace(/}$/, ',"hook_event_name":"Stop"}'),
      /twice/,
    ],
    [
      'nested without end',
      JSON.stringify(request('a', 'x', '@')).replace('"@"', '['.repeat(1e5) + ']'.repeat(1e5)),
      /./,
    ],
    [
      'oversized',
      request('a', 'Write', { hook_event_name: 'Stop', text: 'x'.repeat(2 ** 25) }),
      /limit of 32 MiB/,
    ],
  ])('when the event is %s', async ([, input, message], { expect }) => {
    expect(await new Scene().send(input)).toMatchObject(refusal(expect, message));
  });

  test('while the policy is broken, but a result is still recorded', async ({ expect }) => {
    const scene = new Scene();
    await scene.send(request('a'));
    writeFileSync(scene.policy, 'schema_version = 3');
    expect(await scene.send(request('b'))).toMatchObject(refusal(expect, /schema_version/));
    expect(await scene.decisions(resultOf(request('a')), stop(), end())).toEqual(['warn', 'warn', 'proceed']);
    expect((await scene.bundle()).endings).toEqual(['bash: ok']);
  });

  test('when the policy is a pipe that nothing writes to', async ({ expect }) => {
    const scene = new Scene({ flags: ['--out', 'runs', '--policy', 'pipe'] });
    execFileSync('mkfifo', [join(scene.folder, 'pipe')]);
    expect(await scene.send(request('a'))).toMatchObject(refusal(expect, /must name a regular file/));
  });

  test('while the disk is full, at the start of a run or later', async ({ expect }) => {
    const scene = new Scene();
    const preload = pathToFileURL(join(import.meta.dirname, '../../support/full-disk.js')).href;
    const full = { node: ['--import', preload], env: { FULL_DISK: scene.policy } };
    for (const id of ['a', 'b']) {
      expect(await scene.send(request(id), full)).toMatchObject(refusal(expect, /no space left/));
      expect(await scene.decisions(request(id), resultOf(request(id)))).toEqual(['proceed', 'proceed']);
    }
    await scene.send(end());
    expect([scene.runs, (await scene.bundle()).endings]).toEqual([['c1'], ['bash: ok', 'bash: ok']]);
  });

  test('while the journal is damaged, until the user ends that run', async ({ expect }) => {
    const scene = new Scene();
    await scene.send(prompt());
    appendFileSync(join(scene.out, 'c1/journal.jsonl'), 'not a line\n{}\n');
    expect(await scene.send(request('a'))).toMatchObject(refusal(expect, /cannot be read.*--seal/));
    expect(await scene.seal()).toMatchObject({ status: 1, stderr: expect.stringMatching(/cannot seal/) });
    expect((await scene.send(request('a'))).message).toMatch(/goes on as the run c1-2/);
  });

  test.for(['throw new Error("broken")', 'Promise.reject(new Error("broken"))', 'process.kill(process.pid)'])(
    'after %s',
    async (fault, { expect }) => {
      const scene = new Scene();
      const preload = join(scene.folder, 'fault.cjs');
      writeFileSync(
        preload,
        `process.on('newListener', (name) => name === 'SIGHUP' && setTimeout(() => { ${fault} }));`,
      );
      const { reply } = scene.start({ node: ['--require', preload] });
      expect(await reply).toMatchObject(refusal(expect, /broken|stopped by SIGTERM/));
    },
  );
});

describe.concurrent('a failure is only a warning', () => {
  test.for([
    ['--out policy.toml', request('a')],
    ['--out runs --verbose', request('a')],
    ['--out runs', 'not JSON'],
    ['--out runs --polcy rules', stop()],
    ['--out runs --policy missing.toml', prompt()],
    ['--out runs --policy policy.toml', { ...stop(), last_assistant_message: 'x'.repeat(2 ** 25) }],
  ])('with %s, for event %#', async ([flags, input], { expect }) => {
    const { status, json } = await new Scene({ flags: flags.split(' ') }).send(input);
    expect([status, json]).toEqual([0, { systemMessage: expect.stringMatching(/could not record/) }]);
  });
});
