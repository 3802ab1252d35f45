import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../../support/cli.js';
import { startCollector } from '../../support/collector-process.js';
import { end, POLICY, prompt, request, resultOf, Scene } from './scene.js';

const env = { HOLDFAST_COLLECTOR_TOKEN: 'a-token-that-is-long-enough-for-a-collector' };
let collector, approver, policy, flags;
let asked = 0;

async function listen(answer) {
  const server = createServer((incoming, response) => void answer(incoming, response));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

beforeAll(async () => {
  approver = await listen(async (incoming, response) => {
    const { approved, afterMs } = (await json(incoming)).arguments;
    asked++;
    await sleep(afterMs);
    response.end(JSON.stringify({ approved, by: 'ann' }));
  });
  policy = join(temporaryFolder(), 'policy.toml');
  writeFileSync(policy, POLICY);
  flags = ['--policy', policy, '--approver', approver.url];
  collector = await startCollector({ env, flags });
});

afterAll(async () => {
  approver.close();
  await collector.remove();
});

/** Each is another user, whose events all have this conversation's id. */
function user(session_id, url = collector.url) {
  const scene = Object.assign(new Scene({ flags: ['--collector', url], env }), { out: collector.out });
  const send = scene.send.bind(scene);
  return Object.assign(scene, { send: (event, options) => send({ ...event, session_id }, options) });
}

test("a conversation is gated by the collector's policy and approver, and goes on after its seal", async () => {
  const scene = user('gated');
  const deploy = (approved, afterMs) => request(`d-${approved}`, 'deploy', { approved, afterMs });
  const [ls, rm, slow] = [request('a'), request('b', 'Bash', { command: 'rm x' }), deploy(true, 2500)];
  const decisions = await scene.decisions(
    prompt(),
    ls,
    resultOf(ls),
    rm,
    deploy(false, 0),
    slow,
    resultOf(slow),
  );
  expect(decisions).toEqual(['proceed', 'proceed', 'proceed', 'deny', 'deny', 'proceed', 'proceed']);
  await scene.send(end());
  expect(asked).toBe(2);
  expect((await scene.bundle('gated')).endings).toEqual([
    'bash: ok',
    'bash: blocked',
    'deploy: blocked',
    'deploy: ok',
  ]);
  expect((await scene.send(prompt())).message).toMatch(/goes on as the run gated-2, with new budgets/);
});

test("one who knows a conversation's id can neither write to its run nor end it", async () => {
  const [owner, other] = [user('shared'), user('shared')];
  await Promise.all([owner.send(request('a')), owner.send(request('b'))]);
  await other.decisions(end(), resultOf(request('a'), 'forged'), end());
  await owner.decisions(resultOf(request('a')), resultOf(request('b')), end());
  expect((await owner.bundle('shared')).endings).toEqual(['bash: ok', 'bash: ok']);
  expect(await other.bundle('shared-2')).toMatchObject({ endings: ['bash: forged'], observedCalls: 1 });
  expect(statSync(join(owner.folder, 'holdfast/hook-secret')).mode & 0o777).toBe(0o600);
});

test('a reply that is lost doubles nothing, also for events with no id', async () => {
  const [keys, secrets] = [new Set(), new Set()];
  const lossy = await listen(async (incoming, response) => {
    const [{ authorization, 'idempotency-key': key }, body] = [incoming.headers, await text(incoming)];
    secrets.add(JSON.parse(body).secret);
    const headers = { authorization, 'idempotency-key': key };
    const reply = await (await fetch(`${collector.url}/hooks`, { method: 'POST', headers, body })).text();
    if (keys.has(key)) response.end(reply);
    else response.destroy();
    keys.add(key);
  });
  onTestFinished(lossy.close);
  const [scene, ls] = [user('lossy', lossy.url), request(undefined)];
  expect(await scene.decisions(prompt(), ls, ls, resultOf(ls))).toEqual(Array(4).fill('proceed'));
  await scene.send(end(), { flags: ['--collector', collector.url] });
  const { endings, steps } = await scene.bundle('lossy');
  expect(endings).toEqual(['bash: ok', 'bash: drop']);
  expect(steps.filter(({ role }) => role === 'user')).toHaveLength(1);
  for (const secret of secrets) expect(collector.stdout + collector.stderr).not.toContain(secret);
});

test('a collector on another machine is reached through the proxy', async () => {
  const proxy = await listen(({ url }, response) =>
    response.end(JSON.stringify({ recorded: 'request', verdict: 'block', reason: `sent to ${url}` })),
  );
  onTestFinished(proxy.close);
  const reply = await user('far', 'http://collector.test/').send(request('a'), {
    env: { HTTP_PROXY: proxy.url },
  });
  expect(reply.message).toMatch(/sent to http:\/\/collector\.test\/hooks$/);
});

test('a wrong token is a refusal that names the variable', async () => {
  const reply = await user('unknown').send(request('a'), { env: { HOLDFAST_COLLECTOR_TOKEN: 'wrong' } });
  expect(reply).toMatchObject({
    decision: 'deny',
    message: expect.stringMatching(/401.*HOLDFAST_COLLECTOR_TOKEN/),
  });
});

test('the route refuses what is no event', async () => {
  const event = { kind: 'request', conversation: 'x', labels: {}, tool: 'bash', canAsk: true };
  const response = await fetch(`${collector.url}/hooks`, {
    method: 'POST',
    headers: { authorization: `Bearer ${env.HOLDFAST_COLLECTOR_TOKEN}` },
    body: JSON.stringify({ agent: 'codex', secret: '0'.repeat(64), event }),
  });
  expect([response.status, (await response.json()).member]).toEqual([400, 'event.arguments']);
});

test('open calls and budgets outlive a kill, a new policy starts a new run, and an idle one is abandoned', async () => {
  const [scene, mail] = [user('killed'), (id) => request(id, 'mail', {})];
  await scene.decisions(mail('a'), mail('b'));
  await collector.kill();
  await collector.start({ flags: ['--policy', policy] });
  // With no approver, not even an agent that can ask its user is let to approve.
  expect(await scene.decisions(resultOf(mail('a')), mail('c'), request('d', 'deploy', {}))).toEqual([
    'proceed',
    'deny',
    'deny',
  ]);

  writeFileSync(policy, `${readFileSync(policy, 'utf8')}# edited\n`);
  await collector.kill();
  await collector.start({ flags: ['--policy', policy, '--abandon-after', '3'] });
  expect((await scene.send(mail('e'))).message).toMatch(/goes on as the run killed-2, with new budgets/);
  expect((await scene.bundle('killed')).endings).toEqual([
    'mail: ok',
    'mail: drop',
    'mail: blocked',
    'deploy: blocked',
  ]);
  expect(await scene.bundle('killed-2')).toMatchObject({ abandoned: true, endings: ['mail: drop'] });
});
