import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, MODERN, result, rpc, scene, told } from '../../../test/support/mcp-scene.js';

const about = (method, taskId = 't', more = '') =>
  rpc(`"id":9,"method":"tasks/${method}","params":{"taskId":"${taskId}"${more}}`);
const OLDER = ['"name":"report","task":{}', '"task":{"taskId":"t","status":"working"}'];
const NEWER = [`"name":"report",${MODERN}`, '"resultType":"task","taskId":"t","status":"working"'];
const FOUND = '"content":[{"type":"text","text":"found"}]';
const COMPLETED = `"taskId":"t","status":"completed","result":{${FOUND}}`;
const FAILED = '"taskId":"t","status":"failed","statusMessage":"found"';

/** Each of `exchanges` is a line of the client's, if any, and then one of the server's. */
async function play([params, handle], ...exchanges) {
  const live = await scene({});
  for (const [request, answer] of [[call(1, params), result(1, handle)], ...exchanges]) {
    if (request) await live.client(request);
    if (answer) expect(await live.server(answer)).toEqual({ client: answer });
  }
  const ops = await live.ops();
  return { ...live, ops, trace: readFileSync(join(live.out, 'agent_trace.json'), 'utf8') };
}

test.each([
  ['a handle that has content', [NEWER[0], `${NEWER[1]},"content":[]`], [about('get'), result(9, COMPLETED)]],
  [
    'an older handle that has content',
    [OLDER[0], `${OLDER[1]},"content":[]`],
    [about('result'), result(9, FOUND)],
  ],
  ['a handle that is complete', [NEWER[0], `"resultType":"task",${COMPLETED}`]],
  [
    'a result that is fetched after a failure',
    OLDER,
    [about('get'), result(9, '"status":"failed"')],
    [about('result'), result(9, FOUND)],
  ],
  [
    'a failure in a notification',
    OLDER,
    [undefined, rpc(`"method":"notifications/tasks/status","params":{${FAILED}}`)],
  ],
  ['a failure in a list', OLDER, [about('list'), result(9, `"tasks":[{${FAILED}}]`)]],
  ['a cancellation', OLDER, [about('cancel'), result(9, FAILED.replace('failed', 'cancelled'))]],
])("%s gives the call its task's outcome", async (_, start, ...exchanges) => {
  const { ops } = await play(start, ...exchanges);
  expect(ops).toMatchObject([
    { outcome: { output: { content: [{ text: expect.stringContaining('found') }] } } },
  ]);
});

test.each([
  [
    'a task of an earlier run',
    NEWER,
    [about('get', 'old'), result(9, COMPLETED)],
    [about('get', 'old'), result(9, COMPLETED)],
  ],
  ['a second, different result', OLDER, [about('result'), result(9)], [about('result'), result(9, FOUND)]],
  ['input to an unknown task', NEWER, [about('update', 'old', ',"inputResponses":{"a":"found"}')]],
])('%s is one note', async (_, start, ...exchanges) => {
  expect((await play(start, ...exchanges)).trace.match(/found/g)).toHaveLength(1);
});

test('a result that is polled twice is recorded once', async () => {
  const poll = [about('get'), result(9, COMPLETED)];
  expect((await play(NEWER, poll, poll)).trace).not.toContain('found');
});

test('a result that the client never fetched is a drop that says so', async () => {
  const { ops } = await play(OLDER, [about('get'), result(9, '"status":"completed"')]);
  expect(ops[0].outcome.error.message).toContain('did not fetch');
});

test('a replay hands out a task ahead of its result, if the client made a call in between', async () => {
  const { out } = await play(OLDER, [call(2), result(2)], [about('result'), result(9, FOUND)]);
  const { client, seal } = await scene({ replay: out });
  const { taskId, status } = told(await client(call(1, OLDER[0]))).task;
  expect(status).toBe('working');
  expect(await client(call(2))).toEqual({ client: result(2) });
  expect(told(await client(about('result', taskId))).content[0].text).toBe('found');
  expect((await seal()).replay.faithful).toBe(true);
});

test('a failed task replays as failed, with its result', async () => {
  const { out } = await play(OLDER, [about('get'), result(9, FAILED)], [about('result'), result(9, FOUND)]);
  const { client, seal } = await scene({ replay: out });
  const { taskId } = told(await client(call(1, OLDER[0]))).task;
  expect(told(await client(about('get', taskId)))).toMatchObject({
    status: 'failed',
    statusMessage: 'found',
  });
  expect(told(await client(about('result', taskId))).content[0].text).toBe('found');
  expect((await seal()).replay.faithful).toBe(true);
});
