import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startRun } from '#recorder';
import { call, MODERN, REFUND, result, rpc, scene, told } from '../../../test/support/mcp-scene.js';
import { temporaryFolder } from '../../../test/support/temporary-folder.js';

const QUESTION = {
  resultType: 'input_required',
  inputRequests: { why: { method: 'roots/list' } },
  requestState: 's',
};
const DONE = { resultType: 'complete', content: [] };
const answer = (id, value) => rpc(`"id":${id},"result":${JSON.stringify(value)}`);
const refund = (id, more = '') => call(id, `${REFUND},"arguments":{"n":1},${MODERN}${more}`);
const retry = (id, why = 'broken') =>
  refund(id, `,"requestState":"s","inputResponses":{"why":{"text":"${why}"}}`);

async function asked(options) {
  const live = await scene(options);
  await live.client(refund(1));
  expect(await live.server(answer(1, QUESTION))).toEqual({ client: answer(1, QUESTION) });
  return live;
}

async function recorded(why, options) {
  const live = await asked(options);
  expect(await live.client(retry(2, why))).toEqual({ server: retry(2, why) });
  await live.server(answer(2, DONE));
  return { ...live, ...(await live.seal()) };
}

/** A bundle as the first releases made it, through run.call. */
async function released(...calls) {
  const run = await startRun({ out: temporaryFolder(), log: false });
  for (const [name, args, output] of calls) await run.call(name, args, () => output);
  return run.seal();
}

test('a retry goes on with its call: one budget, and its responses under the root', async () => {
  const { ops, root } = await recorded('broken');
  const rounds = [{ inputRequired: QUESTION }, { inputResponses: { why: { text: 'broken' } } }];
  expect((await ops()).map(({ outcome }) => outcome.output)).toEqual([
    { ...DONE, 'holdfast/rounds': rounds },
  ]);
  expect((await recorded('late')).root).not.toBe(root);
});

test.each([
  ['other arguments', retry(2).replace('"n":1', '"n":900')],
  ['another state', retry(2).replace('"s"', '"t"')],
  ['no state', retry(2).replace('"requestState":"s",', '')],
  ['nothing of a retry', refund(2)],
])('a request with %s is a new call, which the policy judges', async (_, line) => {
  const { client } = await asked();
  expect(await client(line)).toEqual({ client: expect.stringContaining('refused') });
  expect(await client(retry(3))).toEqual({ server: retry(3) });
});

test('a retry counts once, while it is open and after it', async () => {
  const { client, server } = await asked();
  await client(retry(2));
  expect(await client(retry(3))).toEqual({ client: expect.stringContaining('refused') });
  await server(answer(2, DONE));
  expect(await client(retry(4))).toEqual({ client: expect.stringContaining('refused') });
});

test('a retry that nobody asked for spends budget, and its input is recorded', async () => {
  const { client, server, ops } = await scene();
  await client(retry(1));
  await server(answer(1, DONE));
  await client(refund(2));
  expect(await ops()).toMatchObject([
    { outcome: { output: { 'holdfast/rounds': [{ inputResponses: { why: {} }, requestState: 's' }] } } },
    { disposition: 'blocked' },
  ]);
});

test.each([
  ['the same responses', retry(2), true],
  ['other responses', retry(2, 'late'), false],
  ['no retry', undefined, false],
])('a replay asks again, and with %s says whether it is faithful', async (_, line, faithful) => {
  const { client, seal } = await scene({ replay: (await recorded('broken')).out });
  expect(told(await client(refund(1)))).toEqual(QUESTION);
  if (line) expect(told(await client(line))).toEqual(DONE);
  expect((await seal()).replay.faithful).toBe(faithful);
});

test('a question that was never answered is a drop, and replays so', async () => {
  const live = await asked();
  expect(await live.ops()).toMatchObject([{ outcome: { error: { error_kind: 'drop' } } }]);
  const { client, seal } = await scene({ replay: live.out });
  expect(told(await client(refund(1)))).toEqual(QUESTION);
  expect((await seal()).replay.faithful).toBe(true);
});

test('a secret among the responses is not stored, and does not spoil the replay', async () => {
  const secrets = ['hunter2'];
  const { out } = await recorded('hunter2', { secrets });
  expect(readFileSync(join(out, 'tool_transcript.json'), 'utf8')).not.toContain('hunter2');
  const { client, seal } = await scene({ replay: out, secrets });
  for (const line of [refund(1), retry(2, 'hunter2')]) await client(line);
  expect((await seal()).replay.faithful).toBe(true);
});

test('a client of the older generation is asked by a request, and gets no resultType', async () => {
  const { client, seal } = await scene({ replay: (await recorded('broken')).out });
  const { id, method } = JSON.parse((await client(call(1, `${REFUND},"arguments":{"n":1}`))).client);
  expect(method).toBe('roots/list');
  expect(await client(result(`"${id}"`, '"text":"broken"'))).toEqual({ client: result(1) });
  expect((await seal()).replay.faithful).toBe(true);
});

test('a released recording replays: a result gets its type, and a retry is a call of its own', async () => {
  const args = { n: 1 };
  const { folder } = await released(
    ['echo', {}, { content: [] }],
    ['payments.refund', args, QUESTION],
    ['payments.refund', args, DONE],
  );
  const { client, seal } = await scene({ replay: folder });
  expect(told(await client(call(1, `"name":"echo",${MODERN}`)))).toEqual(DONE);
  expect(told(await client(refund(2)))).toEqual(QUESTION);
  expect(told(await client(retry(3)))).toEqual(DONE);
  expect((await seal()).replay.faithful).toBe(true);
});

test('calls made one after another have the bytes that they always had', async () => {
  const { client, server, seal } = await scene({});
  await client(call(1));
  await server(result(1));
  await client(call(2, '"name":"report","task":{}'));
  await server(result(2, '"task":{"taskId":"t","status":"working"}'));
  await client(rpc('"id":3,"method":"tasks/result","params":{"taskId":"t"}'));
  await server(result(3, '"n":1'));
  expect((await seal()).root).toBe(
    (await released(['echo', {}, { content: [] }], ['report', {}, { n: 1 }])).root,
  );
});

test('a server cannot forge rounds', async () => {
  const forged = { content: [], 'holdfast/rounds': [{ inputResponses: { ok: true } }] };
  const live = await scene({});
  await live.client(call(1));
  await live.server(answer(1, forged));
  expect((await live.ops())[0].outcome.output).toEqual({ 'holdfast/rounds': [{ result: forged }] });
  expect(told(await (await scene({ replay: live.out })).client(call(1)))).toEqual(forged);
});

test('parallel calls replay in the recorded order, and one that waits holds up no other line', async () => {
  const live = await scene({});
  for (const line of [call(1, '"name":"slow"'), call(2, '"name":"quick"')]) await live.client(line);
  for (const id of [2, 1]) await live.server(result(id, `"n":${id}`));
  await live.seal();

  const { client, seal } = await scene({ replay: live.out });
  expect(await client(call(1, '"name":"slow"'))).toEqual({});
  const list = rpc('"id":9,"method":"tools/list"');
  expect(await client(list)).toEqual({ server: list });
  expect(await client(call(2, '"name":"quick"'))).toEqual({
    client: result(2, '"n":2') + result(1, '"n":1'),
  });
  expect((await seal()).replay.faithful).toBe(true);
});

test('the shortened path of a value that is too deep has no part of a secret', async () => {
  const secret = `sk-${'0123456789'.repeat(10)}`;
  const deep = `"${'y'.repeat(20)}${secret}":${'['.repeat(125)}${']'.repeat(125)}`;
  const { client, server } = await scene({ secrets: [secret] });
  const refused = await client(call(1, `"name":"echo","arguments":{${deep}}`));
  await client(call(2));
  for (const got of [refused, await server(result(2, deep))]) {
    expect(got.client).toContain('y__secret__');
    expect(got.client).not.toContain('sk-');
  }
});
