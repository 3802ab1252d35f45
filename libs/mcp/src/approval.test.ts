import { expect, test } from 'vitest';
import {
  askingPolicy,
  call,
  MODERN,
  REFUND,
  result,
  rpc,
  scene,
  told,
} from '../../../test/support/mcp-scene.js';

const ARGUMENTS = '"arguments":{"amount":10.50,"to":"a\u202Eb"}';
const refund = (id, more = '') => call(id, `${REFUND},${ARGUMENTS}${more}`);
const REFUSED = { client: expect.stringContaining('refused') };

async function older(capabilities = '"elicitation":{}') {
  const live = await scene({ policy: askingPolicy() });
  await live.client(rpc(`"id":0,"method":"initialize","params":{"capabilities":{${capabilities}}}`));
  const got = await live.client(refund(1));
  expect(got.server).toBeUndefined();
  const question = JSON.parse(got.client);
  return { ...live, question, id: JSON.stringify(question.id) };
}

async function newer() {
  const live = await scene({ policy: askingPolicy() });
  const { requestState, inputRequests } = told(await live.client(refund(1, `,${MODERN}`)));
  const [key] = Object.keys(inputRequests);
  const retry = (id, action = 'accept') =>
    refund(
      id,
      `,${MODERN},"requestState":"${requestState}","inputResponses":{"${key}":{"action":"${action}"}}`,
    );
  return { ...live, retry };
}

test('the user sees the very arguments, and the server only the call', async () => {
  const { client, question, id } = await older();
  expect(question.params.message).toContain('Arguments: {"amount":10.5,"to":"a\\u202eb"}');
  expect(await client(result(id, '"action":"accept"'))).toEqual({ server: refund(1) });
  expect(await client(result(id, '"action":"accept"'))).toEqual({});
});

test.each([
  '"result":{"action":"decline"}',
  '"result":{"action":"cancel"}',
  '"result":{"action":"Accept"}',
  '"result":{}',
  '"error":{"code":1,"message":"no"}',
])('%s does not approve', async (members) => {
  const { client, id, ops } = await older();
  expect(await client(rpc(`"id":${id},${members}`))).toEqual(REFUSED);
  expect(await ops()).toMatchObject([{ disposition: 'blocked', rule_id: 'refund' }]);
});

test.each(['', '"elicitation":{"url":{}}'])(
  'a client with the capabilities {%s} is not asked',
  async (capabilities) => {
    expect((await older(capabilities)).question).toMatchObject({ id: 1, result: { isError: true } });
  },
);

test('the server can answer neither the question nor the call, and other calls go ahead', async () => {
  const { client, server, id } = await older();
  expect((await server(result(id, '"action":"accept"'))).server).toBeUndefined();
  expect(await server(result(1))).toEqual({});
  expect(await client(call(2))).toEqual({ server: call(2) });
  expect(await client(result(id, '"action":"decline"'))).toEqual(REFUSED);
});

test('cancelling the call withdraws the question, and a late approval does nothing', async () => {
  const { client, id, ops } = await older();
  const cancel = (requestId) => rpc(`"method":"notifications/cancelled","params":{"requestId":${requestId}}`);
  expect(await client(cancel(1))).toEqual({ client: cancel(id) });
  expect(await client(result(id, '"action":"accept"'))).toEqual({});
  expect(await ops()).toMatchObject([{ disposition: 'blocked' }]);
});

test('under 2026-07-28 the server gets the first request, and an approval works once', async () => {
  const { client, server, retry, ops } = await newer();
  expect(await client(retry(2))).toEqual({ server: refund(2, `,${MODERN}`) });
  await server(result(2));
  expect(told(await client(retry(3))).resultType).toBe('input_required');
  expect(await ops()).toMatchObject([{ outcome: { kind: 'ok' } }, { disposition: 'blocked' }]);
});

test('under 2026-07-28 an approval fits no other arguments or tool', async () => {
  const { client, retry } = await newer();
  expect(await client(retry(2).replace('10.50', '900'))).toEqual({
    client: expect.stringContaining('input_required'),
  });
  expect(await client(retry(3).replace('payments.refund', 'echo'))).toEqual({
    server: call(3, `"name":"echo",${ARGUMENTS},${MODERN}`),
  });
  expect(await client(retry(4, 'decline'))).toEqual(REFUSED);
});

test('a replay does not hold up a client that left its approval open and went on', async () => {
  const live = await newer();
  await live.client(call(2));
  await live.server(result(2));
  const { root } = await live.seal();

  const replay = await scene({ replay: live.out });
  expect(await replay.client(refund(1, `,${MODERN}`))).toEqual(REFUSED);
  expect(told(await replay.client(call(2)))).toEqual({ content: [] });
  expect((await replay.seal()).root).toBe(root);
});
