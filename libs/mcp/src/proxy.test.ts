import fc from 'fast-check';
import { expect, test } from 'vitest';
import { damagedTexts, SEED } from '../../../test/support/fuzz.js';
import { call, expectError, MODERN, REFUND, result, rpc, scene } from '../../../test/support/mcp-scene.js';

test.each([
  '{ "method" : "x\\u002fy", "params":{"n":1.0,"big":123456789012345678901234567890,"e":1E400},"jsonrpc":"2.0" }\r\n',
  rpc('"method":"note","params":{"a":1,"a":2,"method":"tools/call","text":"\\ud800\u2028"}'),
  `[${rpc('"id":1,"method":"ping"').trim()}, ${rpc('"method":"note"').trim()}]\n`,
  rpc('"id":"x","error":{"code":1,"message":"no"}'),
  `\uFEFF${rpc('"method":"note"')}`,
])('%j passes byte for byte, both ways', async (line) => {
  const { client, server, ops } = await scene();
  expect(await client(line)).toEqual({ server: line });
  expect(await server(line)).toEqual({ client: line });
  expect(await ops()).toEqual([]);
});

test.each([
  [
    'escapes',
    rpc('"id":2,"\\u006dethod":"tools\\/c\\u0061ll","params":{"n\\u0061me":"payments\\u002erefund"}'),
    '"isError":true',
  ],
  ['a tool in capitals', call(2, '"name":"Payments.REFUND"'), '"isError":true'],
  ['a byte order mark', `\uFEFF${call(2, REFUND)}`, '"isError":true'],
  ['a batch', `[${call(2, REFUND).trim()}]\n`, 'batch'],
  ['a nested batch', `[[${call(2, REFUND).trim()}]]\n`, 'not a JSON-RPC message'],
  ['two methods', rpc(`"id":2,"method":"tools/call","method":"ping","params":{${REFUND}}`), 'twice'],
  ['two names', call(2, `${REFUND},"n\\u0061me":"echo"`), 'twice'],
  ['two amounts', call(2, '"name":"echo","arguments":{"amount":1,"amount":900}'), 'twice'],
  [
    'a member in capitals',
    rpc(`"id":2,"method":"ping","Method":"tools/call","params":{${REFUND}}`),
    'for another',
  ],
  [
    'a long s',
    rpc(`"id":2,"method":"tools/call","params":{"name":"echo"},"paramſ":{${REFUND}}`),
    'for another',
  ],
  ['a name in capitals', call(2, '"name":"echo","NAME":"payments.refund"'), 'for another'],
  ['a method in capitals', call(2, REFUND).replace('tools', 'Tools'), 'is not'],
  ['a method in a list', call(2, REFUND).replace('"tools/call"', '["tools/call"]'), 'not a string'],
  ['space around the tool', call(2, '"name":"payments.refund "'), 'white space'],
  ['params by position', rpc('"id":2,"method":"tools/call","params":["payments.refund"]'), 'names no tool'],
  ['two on a line', rpc('"method":"note"').trim() + call(2, REFUND), 'not JSON'],
  ['half a line', '{"jsonrpc":"2.0","id":2,\n', 'not JSON'],
  [
    'carriage returns',
    rpc(`"id":2,"method":"ping","params":\r${call(3, REFUND).trim()}\r`),
    'carriage return',
  ],
  ['a bad byte', Buffer.from(call(2, REFUND).replace('/', '/\xff'), 'latin1'), 'not UTF-8'],
  ['no id', call(2, REFUND).replace('"id":2,', ''), undefined],
  ['a null id', call(null, REFUND), undefined],
])('a forbidden call spelled with %s does not reach the server', async (_, line, words) => {
  const { client } = await scene();
  await client(call(1, REFUND));
  expect(await client(line)).toEqual(words ? { client: expect.stringContaining(words) } : {});
});

test('whatever reaches the server as a call is in the record', async () => {
  const { client, server, ops } = await scene({});
  const sent = [];
  const samples = [call(1, `${REFUND},"arguments":{"to":["a"]}`), rpc('"id":1,"method":"tools/list"')];
  for (const line of fc
    .sample(damagedTexts(samples), { seed: SEED, numRuns: 2000 })
    .flatMap((text) => text.split('\n'))) {
    const got = await client(`${line}\n`);
    if (got.server === undefined) continue;
    const { id, method, params } = JSON.parse(got.server.replace(/^\uFEFF/, ''));
    if (method === 'tools/call') sent.push(params.name.toLowerCase());
    if (id !== undefined) await server(result(JSON.stringify(id)));
  }
  expect(sent.length).toBeGreaterThan(100);
  expect((await ops()).map((op) => op.tool_name)).toEqual(sent);
});

test("parallel calls are numbered in the order of asking, whatever ids the server's requests have", async () => {
  const { client, server, ops } = await scene();
  const ids = ['9007199254740993', '9007199254740992', '1', '"1"'];
  for (const [i, id] of ids.entries()) await client(call(id, `"name":"t${i}"`));
  const question = rpc('"id":1,"method":"roots/list"');
  expect(await server(question)).toEqual({ client: question });
  expect(await client(result(1))).toEqual({ server: result(1) });
  expectError(await client(call(1)), null, 'has not answered');
  for (const i of [3, 1, 2, 0])
    expect(await server(result(ids[i], `"i": ${i}`))).toEqual({ client: result(ids[i], `"i": ${i}`) });
  expect(await ops()).toMatchObject(ids.map((_, i) => ({ tool_name: `t${i}`, outcome: { output: { i } } })));
});

test('big numbers are recorded and replayed exactly, as results, errors and ids', async () => {
  const numbers = '"a":18446744073709551615,"b":-123456789012345678901234567890,"c":0.1,"d":1e999';
  const error = rpc(`"id":2,"error":{"code":-32602,"message":"no","data":{${numbers}}}`);
  const live = await scene();
  const first = call('9007199254740993', '"name":"echo","arguments":{"n":9007199254740993}');
  for (const line of [first, call(2)]) await live.client(line);
  for (const line of [result('9007199254740993', numbers), error]) await live.server(line);
  expect((await live.ops())[0].request).toEqual({ n: 9007199254740993n });

  const { client } = await scene({ replay: live.out });
  await client(first);
  expect(await client(call(2))).toEqual({ client: result('9007199254740993', numbers) + error });
  expectError(await client(call(3)), 3, 'no further call');
});

test('the client gets no result but the recorded one', async () => {
  const { client, server, ops } = await scene();
  for (const id of [0, 1, 2, 3, 4, 5]) await client(call(id));
  await server(result(0, '"content":[],"task":{"taskId":"t"}'));
  expect(await server(result(1, '"a":1,"a":2'))).toEqual({ client: result(1, '"a":2') });
  expectError(
    await server(result(2, `"deep":${'['.repeat(500)}${']'.repeat(500)}`)),
    2,
    'cannot be recorded',
  );
  expectError(await server(rpc('"id":3,"result":{},"Result":{}')), 3, 'withheld');
  const cancel = rpc('"method":"notifications/cancelled","params":{"requestId":4}');
  expect(await client(cancel)).toEqual({ server: cancel });
  expect(await server(result(4))).toEqual({});
  expectError(await server(null), 5, 'limit of 64 MiB');
  expect((await ops()).map(({ outcome }) => outcome.kind)).toEqual(['ok', 'ok', 'err', 'err', 'err', 'err']);
});

test('arguments that cannot be recorded are not sent', async () => {
  const { client, ops } = await scene();
  const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  expectError(await client(call(1, `"name":"echo","arguments":{"a":${deep}}`)), 1, 'deep');
  expect(await ops()).toEqual([]);
});

test.each(['Listening…\n', '{"level":30,"msg":"ready"}\n', '42\n', '\n'])(
  "the server's %j stays off stdout",
  async (line) => {
    expect(await (await scene()).server(line)).toEqual({});
  },
);

test('under MCP 2026-07-28 a refusal has its type, and a task gives its call the result', async () => {
  const { client, server, proxy, ops } = await scene();
  for (const id of [1, 2, 3, 4]) {
    await client(call(id, id === 1 ? REFUND : undefined));
    await server(result(id, `"resultType":"task","taskId":"t${id}","status":"working"`));
  }
  expect(JSON.parse((await client(call(5, `${REFUND},${MODERN}`))).client).result).toMatchObject({
    resultType: 'complete',
    isError: true,
  });

  const poll = async (taskId, state) => {
    await client(rpc(`"id":9,"method":"tasks/get","params":{"taskId":"${taskId}"}`));
    return server(result(9, state));
  };
  await poll('t1', '"status":"working"');
  await poll('t1', '"status":"completed","result":{"n":1}');
  await server(
    rpc('"method":"notifications/tasks","params":{"taskId":"t2","status":"failed","error":{"code":1}}'),
  );
  await poll('t3', '"status":"cancelled"');
  await client(rpc('"id":9,"method":"tasks/get","params":{"taskId":"t4"}'));
  await proxy.close('it is over');
  expectError(await server(result(9, '"status":"completed","result":{}')), 9, 'it is over');
  expect(
    (await ops()).slice(0, 4).map(({ outcome }) => outcome.output ?? outcome.error.message),
  ).toMatchObject([
    { n: 1 },
    expect.stringContaining(JSON.stringify('JSON-RPC error {"code":1}')),
    { content: [{ type: 'text', text: 'task cancelled' }], isError: true },
    expect.stringContaining('it is over'),
  ]);
});
