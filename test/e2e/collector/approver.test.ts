import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startCollector } from '../../support/collector-process.js';
import { latch } from '../../support/recorded-run.ts';
import {
  allTextIn,
  collectorForTest,
  contentsOf,
  eventually,
  expectProblem,
  openRun,
  paymentsPolicy,
} from './scene.ts';

const TOKEN = 'the-approvers-secret';
const YES = '{"approved": true, "by": "finance", "note": null}';

let [approver, collector, flags, asked, decide] = [];
beforeAll(async () => {
  approver = createServer((request, response) => {
    void text(request).then((body) => {
      asked.push({ url: request.url, authorization: request.headers.authorization, body });
      decide(response);
    });
  });
  await once(approver.listen(0, '127.0.0.1'), 'listening');
  flags = ['--policy', paymentsPolicy(), '--approver', `http://127.0.0.1:${approver.address().port}/decide`];
  collector = await startCollector({ flags, env: { HOLDFAST_APPROVER_TOKEN: TOKEN } });
});
afterAll(async () => {
  await collector.remove();
  approver.close().closeAllConnections();
});

function approverWill(answer) {
  [asked, decide] = [[], answer];
}

/** Resolves to the approver's response, once it has been asked. */
function approverWaits() {
  const { opened, open } = latch();
  approverWill(open);
  return opened;
}

it('is sent the call, once however often the agent asks, and its decision is recorded', async () => {
  const waiting = approverWaits();
  const run = await openRun(collector, { name: 'wire-1' });
  const ask = () => run.send('calls', '{"tool": "pay.wire", "arguments": {"iban": 9007199254740993}}', 'k');
  const replies = Promise.all([ask(), ask()]);
  const response = await waiting;
  await expectProblem(run.send('calls/0', { output: 'sent' }), 409, 'not_allowed');
  response.end(YES);
  for (const { body } of await replies) expect(body).toEqual({ call: 0, verdict: 'allow' });
  await run.send('calls/0', { output: 'sent' }).expect(204);
  await run.seal();

  const body =
    '{"run":"wire-1","tool":"pay.wire","arguments":{"iban":9007199254740993},"ruleId":"wire","reason":"a wire needs approval"}';
  expect(asked).toEqual([{ url: '/decide', authorization: `Bearer ${TOKEN}`, body }]);
  const { steps } = await contentsOf(run.folder);
  expect(steps.find(({ role }) => role === '$holdfast:approval').action).toBe(
    '{"approved":true,"by":"finance","call":0}',
  );
});

it.each([
  ['says no', (response) => response.end('{"approved": false, "by": "finance"}')],
  ['fails', (response) => response.writeHead(500).end(YES)],
  ['redirects', (response) => response.writeHead(307, { location: '/elsewhere' }).end(YES)],
  ['hangs up', (response) => response.destroy()],
  ['sends a page', (response) => response.end('<html>')],
  ['sends a string for a boolean', (response) => response.end('{"approved": "false", "by": "finance"}')],
  ['names nobody', (response) => response.end('{"approved": true}')],
  ['says both', (response) => response.end('{"approved": false, "approved": true, "by": "finance"}')],
])('blocks the call if it %s', async (_what, answer) => {
  approverWill(answer);
  const run = await openRun(collector);
  expect(await run.call('pay.wire')).toMatchObject({ verdict: 'block' });
  expect(asked).toHaveLength(1);
  expect(collector.stderr + allTextIn(collector.out)).not.toContain(TOKEN);
});

it('blocks the call if it takes too long', async () => {
  approverWill(() => {});
  const run = await openRun(await collectorForTest({ flags: [...flags, '--approver-timeout', '0.1'] }));
  expect(await run.call('pay.wire')).toMatchObject({ verdict: 'block' });
});

it('keeps a run from being idle, and does not hold up a stop', async () => {
  const own = await collectorForTest({ flags: [...flags, '--abandon-after', '2'] });
  const waiting = approverWaits();
  const run = await openRun(own);
  const decision = run.call('pay.wire');
  await waiting;
  const later = await openRun(own);
  await eventually(() => expect(existsSync(join(later.folder, 'witness_manifest.json'))).toBe(true));
  expect(await own.stop()).toEqual({ status: 0, signal: null });
  expect(await decision).toMatchObject({ verdict: 'block' });
  expect(existsSync(join(run.folder, 'witness_manifest.json'))).toBe(false);
});

it('refuses arguments whose names make them too deep to store', async () => {
  const run = await openRun(collector);
  for (const name of ['\n', '$holdfast:x', '\ud800']) {
    const nested = (levels) => (levels === 0 ? 'innermost' : { [name]: nested(levels - 1) });
    approverWill((response) => response.end(YES));
    await expectProblem(
      run.send('calls', { tool: 'pay.wire', arguments: nested(60) }),
      400,
      'invalid_request',
    );
    expect(await run.call('pay.wire', nested(33))).toMatchObject({ verdict: 'allow' });
    expect(asked.map(({ body }) => JSON.parse(body).arguments)).toEqual([nested(33)]);
  }
});
