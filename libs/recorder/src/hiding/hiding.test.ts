import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { SEED } from '../../../../test/support/fuzz.js';
import { filesWith, hiddenBundle, openingsIn } from '../../../../test/support/hidden-files.js';
import { newOut, policyFile, record, textIn } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { resumeRun, startRun } from '../public.js';

const SECRET = 'Zq7Kx-Ada-Lovelace';
const ASK = policyFile.bind(null, 'schema_version = 2\ndefault = "allow"', {
  tool_pattern: 'pay',
  when: 'args.cents > 100',
  verdict: 'ask',
});
const DIGEST = 'ab'.repeat(32);
const LOOKALIKES = [{ '$holdfast:hidden': DIGEST }, `$holdfast:hidden:${DIGEST}`];

/** Every way of recording. `look` is called wherever the run has something open. */
function everyWay(value, text, look = () => {}) {
  return async (run) => {
    const caught = (promise) => promise.catch((error) => error.message);
    const echo = run.tool('echo', async (given) => (await Promise.resolve(), look(), given));
    const stream = run.tool('stream', async function* (given, fails) {
      yield given;
      yield text;
      look();
      if (fails) throw new Error(text);
    });
    const read = async (chunks, all = []) => {
      for await (const chunk of chunks) all.push(chunk);
      return all;
    };
    run.note({ thought: text, action: text, role: 'user' });
    return [
      await run.call('call', value, () => (look(), value)),
      await run.wrap({ wrapped: () => value }).wrapped(value),
      await caught(run.call('fails', value, () => Promise.reject(new Error(text)))),
      await run.step({ thought: text, calls: [{ name: 'step', arguments: value, dispatch: () => value }] }),
      await Promise.all([echo({ value }), echo({ text })]),
      await read(stream(value, false)),
      await caught(read(stream(value, true))),
      await run.tool('pay', async () => value)({ cents: 101, value }),
      await caught(run.tool('pay', async () => value)({ cents: 102, value })),
    ];
  };
}

test('no value is in any file but the openings, at any time, and a replay has the same root', async () => {
  const anything = fc.anything({ stringUnit: 'binary', maxDepth: 2, withBigInt: true, withMap: true });
  const property = fc.asyncProperty(anything, fc.string({ unit: 'binary' }), async (any, words) => {
    const [out, value, text] = [newOut(), { [SECRET]: [SECRET, any] }, SECRET + words];
    const approve = ({ arguments: args }) => ({ approved: args.cents === 101, by: text, note: text });
    const seen = new Set();
    const look = () => filesWith(out, SECRET).forEach((name) => seen.add(name));
    const live = await record(everyWay(value, text, look), { out, hide: true, policy: ASK(), approve });
    look();
    expect([...seen]).toEqual(['hidden_values.jsonl']);
    expect(live.result[0]).toEqual(value);
    expect((await hiddenBundle(out)).hidden).toEqual({ shown: 26, missing: [] });

    const replay = await record(everyWay(value, text));
    const again = await record(everyWay(value, text), { replay: out });
    expect(again.replay).toEqual({ faithful: true, issues: [] });
    expect(again.result).toEqual(live.result);
    expect(filesWith(again.folder, SECRET)).toEqual(['hidden_values.jsonl']);
    expect(textIn(again.folder, 'hidden_values.jsonl')).toBe(textIn(out, 'hidden_values.jsonl'));
    expect(filesWith(replay.folder, SECRET)).toContain('agent_trace.json');
  });
  await fc.assert(property, { seed: SEED, numRuns: 12 });
});

test('equal values have salts of their own, and a call has one commitment for its arguments', async () => {
  const { folder, steps, ops, meta } = await record(
    (run) => Promise.all([1, 1].map((args) => run.tool('t', async () => 1)(args))),
    { hide: true },
  );
  const salts = openingsIn(folder).map(({ salt }) => Buffer.from(salt, 'base64').toString('hex'));
  expect(salts).toEqual(Array(4).fill(expect.stringMatching(/^\w{64}$/)));
  expect(new Set(salts).size).toBe(4);
  expect(JSON.parse(steps[0].action).arguments).toEqual(ops[0].request);
  expect(steps[2]).toMatchObject({ thought: '', action: '', tool_requests: [{ arguments: ops[0].request }] });
  expect(meta.witnessed.entropy_sources).toContain('holdfast:hidden');
  expect(statSync(join(folder, 'hidden_values.jsonl')).mode & 0o777).toBe(0o600);
});

test.each([true, false])('with hide: %s, what looks like a commitment stays a value', async (hide) => {
  const agent = async (run) => {
    run.note({ thought: LOOKALIKES[1] });
    const failed = await run.call('t', 0, () => Promise.reject(new Error(LOOKALIKES[1]))).catch((e) => e);
    return [await run.call('t', LOOKALIKES[0], () => LOOKALIKES[0]), failed.message];
  };
  const live = await record(agent, { hide });
  const replay = await record(agent, { replay: live.folder });
  expect([replay.result, replay.root]).toEqual([LOOKALIKES, live.root]);
});

test('a replay that drifts gives the new value a new salt, and keeps the others', async () => {
  const agent = (args) => (run) => run.call('t', args, () => 'out');
  const live = await record(agent('a'), { hide: true });
  const replay = await record(agent('b'), { replay: live.folder, hide: false });
  const [before, after] = [openingsIn(live.folder), openingsIn(replay.folder)];
  expect(replay.replay).toEqual({ faithful: false, issues: [{ type: 'tool_request_mismatch', index: 0 }] });
  expect([after[0].value, after[0].salt === before[0].salt, after[1]]).toEqual(['b', false, before[1]]);
});

test('a bundle that lacks an opening cannot be replayed', async () => {
  const { folder } = await record((run) => run.call('t', 'a', () => 'b'), { hide: true });
  const path = join(folder, 'hidden_values.jsonl');
  writeFileSync(path, readFileSync(path, 'utf8').split('\n')[0]);
  await expect(startRun({ out: newOut(), replay: folder })).rejects.toMatchObject({
    code: 'bad_replay_source',
    message: expect.stringContaining('1 of its hidden values is withheld or erased'),
  });
});

test('faults act on the real values', async () => {
  const faults = { rates: { corrupt: 1 } };
  const agent = (run) => Promise.allSettled([run.call('t', 1, () => ({ text: SECRET, count: 7 }))]);
  const [plain, hidden] = [await record(agent, { faults }), await record(agent, { faults, hide: true })];
  expect(hidden.ops[0].fault).toMatchObject({ kind: 'corrupt' });
  expect(hidden.result).toEqual(plain.result);
  expect((await record(agent, { replay: hidden.folder })).root).toBe(hidden.root);
});

test("a streamed reply replays in its parts, though the bundle's other files do not give their sizes", async () => {
  const parts = [SECRET, 'a longer word', '.'];
  let sendNext;
  const server = createServer((_, response) => {
    const left = [...parts];
    (sendNext = () => (left.length > 0 ? response.write(left.shift()) : response.end()))();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await new Promise((resolve) => server.once('listening', resolve));
  const agent = (next) => async (run) => {
    const read = [];
    const url = `http://127.0.0.1:${server.address().port}/${SECRET}`;
    for await (const part of (await run.fetch(url, { method: 'POST', body: SECRET })).body) {
      read.push(Buffer.from(part).toString());
      next();
    }
    return read;
  };
  const live = await record(
    agent(() => sendNext()),
    { hide: true },
  );
  const replay = await record(
    agent(() => {}),
    { replay: live.folder },
  );
  expect([live.result, replay.result, replay.root]).toEqual([parts, parts, live.root]);
  expect(filesWith(live.folder, SECRET)).toEqual(['hidden_values.jsonl']);
  const sizesIn = ({ folder }) => JSON.parse(textIn(folder, 'run_details.json')).calls[0].form.sizes;
  expect(sizesIn(live)).toEqual(sizesIn(replay));
  expect(sizesIn(live).slice(1)).not.toEqual(parts.map(({ length }) => length));
});

test('nothing of a request or its reply is in any file but the openings, and a replay has the same root', async () => {
  const server = createServer((request, response) => {
    response.writeHead(Number(request.headers['x-status']), SECRET, { 'x-who': SECRET });
    request.pipe(response);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await new Promise((resolve) => server.once('listening', resolve));
  const bytes = fc.oneof(
    fc.json().map((json) => Buffer.from(json)),
    fc.uint8Array(),
  );
  const sent = fc.sample(fc.tuple(bytes, fc.constantFrom(200, 500)), { seed: SEED, numRuns: 20 });
  const bodies = sent.map(([any]) => Buffer.concat([Buffer.from(SECRET), any]));
  const agent = async (run) => {
    const replies = [];
    for (const [i, body] of bodies.entries()) {
      const url = `http://127.0.0.1:${server.address().port}/${SECRET}?who=${SECRET}`;
      const reply = await run.fetch(url, { method: 'POST', body, headers: { 'x-status': sent[i][1] } });
      replies.push(Buffer.from(await reply.arrayBuffer()));
    }
    return replies;
  };
  const live = await record(agent, { hide: true });
  const replay = await record(agent, { replay: live.folder });
  expect([live.result, replay.result, replay.root]).toEqual([bodies, bodies, live.root]);
  for (const { folder } of [live, replay]) expect(filesWith(folder, SECRET)).toEqual(['hidden_values.jsonl']);
});

test('a resumed run hides as it did at its start', async () => {
  const [hidden, plain] = [newOut(), newOut()];
  for (const out of [hidden, plain]) {
    const run = await startRun({ out, log: false, hide: out === hidden });
    run.note({ thought: 'first' });
    await run.suspend();
  }
  await expect(resumeRun(plain, { hide: true })).rejects.toEqual(typedError('invalid_option'));
  const run = await resumeRun(hidden, { hide: false });
  run.note({ thought: SECRET });
  await run.seal();
  expect(filesWith(hidden, SECRET)).toEqual(['hidden_values.jsonl']);
  expect((await hiddenBundle(hidden)).hidden).toEqual({ shown: 2, missing: [] });
});

test('options that would record in the clear against what was asked are refused', async () => {
  const { folder } = await record(() => {});
  const claimed = { entropy_sources: ['holdfast:hidden'] };
  for (const options of [{ hide: 'true' }, { hide: true, replay: folder }, { witnessed: claimed }])
    await expect(startRun({ out: newOut(), log: false, ...options })).rejects.toEqual(
      typedError('invalid_option'),
    );
  const { meta } = await record(() => {}, { hide: true, witnessed: { entropy_sources: ['clock'] } });
  expect(meta.witnessed.entropy_sources).toEqual(['clock', 'holdfast:hidden']);
});

test.each([
  ['changed', (path) => writeFileSync(path, readFileSync(path, 'utf8').replace('"one"', '"two"'))],
  ['removed', rmSync],
])('a run whose openings were %s meanwhile is not sealed', async (_, damage) => {
  const out = newOut();
  const run = await startRun({ out, log: false, hide: true });
  run.note({ thought: 'one' });
  damage(join(out, 'hidden_values.jsonl'));
  await expect(run.seal()).rejects.toEqual(typedError('damaged_journal'));
});
