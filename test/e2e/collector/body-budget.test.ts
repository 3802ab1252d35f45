import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { collectorForTest, eventually, openRun, post } from './scene.ts';

const PADDING = Buffer.alloc(15 * 2 ** 20, ' ');

/** Sends all of a large body but its end. */
function beginLarge(collector, headers) {
  const sending = request(`${collector.url}/runs`, { method: 'POST', agent: false, headers });
  const reply = once(sending, 'response').then(([response]) => response);
  reply.catch(() => {});
  const written = new Promise((resolve) => sending.on('error', resolve).write(PADDING, resolve));
  return { sending, reply, written };
}

it.each([
  ['with a length', { 'content-length': PADDING.length + 2 }],
  ['in chunks', {}],
])('the ninth body of 15 MiB %s is refused, while the others and small ones go on', async (_, headers) => {
  const collector = await collectorForTest();
  for (let round = 0; round < 2; round++) {
    const large = Array.from({ length: 9 }, () => beginLarge(collector, headers));
    const refused = await Promise.race(large.map((one) => one.reply.then(() => one)));
    const response = await refused.reply;
    expect(response.headers['retry-after']).toBe('1');
    expect(await json(response)).toMatchObject({ status: 429, code: 'too_many_bytes' });
    expect(await (await openRun(collector)).call('search')).toEqual({ call: 0, verdict: 'allow' });

    for (const { sending, reply } of large.filter((one) => one !== refused)) {
      sending.end('{}');
      expect((await reply).resume().statusCode).toBe(201);
    }
    refused.sending.destroy();
  }
});

it('a body that is given up, or sent to no route, is not counted any longer', async () => {
  const collector = await collectorForTest();
  const large = Array.from({ length: 8 }, () => beginLarge(collector));
  await Promise.all(large.map(({ written }) => written));
  for (const { sending } of large) sending.destroy();
  const send = (path) => post(collector, path, `${PADDING.toString()}{}`);
  await eventually(() => send('/runs').expect(201));
  for (let i = 0; i < 9; i++) await send('/nowhere').expect(404);
  await send('/runs').expect(201);
});
