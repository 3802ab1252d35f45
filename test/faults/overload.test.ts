import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { testDatabaseUrl } from '../support/test-database.js';
import { call, newSeal, newSeals, startLoad, until } from './load.js';
import { startScene } from './scene.js';

const MAX_FLOOD_REQUESTS = 5000;

/** With a heap that a backlog would overflow, which ends the process. */
const startSmallScene = async () =>
  startScene(await testDatabaseUrl(), { NODE_OPTIONS: '--max-old-space-size=192' });

const residentMiB = ({ pid }) => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1024;

/** Keeps so many requests open until stopped, and collects the replies. */
function startFlood(connections, send) {
  const replies = [];
  let running = true;
  onTestFinished(() => void (running = false));
  const sending = Array.from({ length: connections }, async () => {
    while (running && replies.length < MAX_FLOOD_REQUESTS) replies.push(await send());
  });
  return {
    replies,
    async stop() {
      running = false;
      await Promise.all(sending);
      return new Set(replies.map(({ status }) => status));
    },
  };
}

/** A token writer's mix, and a key writer's single and batched submissions, are all answered. */
async function expectWritersGetThrough(scene, byKey) {
  const log = scene.first;
  const loads = [
    startLoad(scene.client, [log]),
    startLoad(byKey, [log], {
      claimsAt: (_, turn) => (turn % 2 ? byKey.sign(newSeal()) : newSeals(5).map(byKey.sign)),
    }),
  ];
  for (const load of loads) await load.progress(12);
  await Promise.all(loads.map((load) => load.stop()));
  expect(loads.map(({ failures }) => failures)).toEqual([0, 0]);
}

it('holds a recorder to its rate, but not its repeats, nor another recorder', async () => {
  const scene = await startScene(await testDatabaseUrl());
  const log = scene.first;
  const limited = await scene.addRecorder('limited', { ratePerSecond: 5 });
  const seals = newSeals(50);
  const startedAt = performance.now();
  const { body, headers } = await limited.anchor(log, seals);
  expect(body.results.map(({ status }) => status)).toEqual([...Array(5).fill(201), ...Array(45).fill(429)]);
  expect(headers.get('retry-after')).toBe('1');

  const flood = startFlood(8, () => limited.post(log, newSeal()));
  await until(() => flood.replies.some(({ status }) => status === 429));
  for (const seal of seals.slice(0, 5)) expect((await limited.anchor(log, seal)).status).toBe(200);
  const others = await scene.client.anchor(log, newSeals(50));
  expect(others.body.results.map(({ status }) => status)).toEqual(Array(50).fill(201));
  await flood.stop();
  expect(flood.replies.find(({ status }) => status === 429).headers.get('retry-after')).toBe('1');

  const allowed = 5 + (5 * (performance.now() - startedAt)) / 1000;
  const entries = await scene.expectSound();
  expect(entries.filter(({ recorder }) => recorder === 'limited').length).toBeLessThanOrEqual(allowed);
});

it('refuses a backlog with Retry-After, in bounded memory, and still takes another recorder', async () => {
  const scene = await startSmallScene();
  const log = scene.first;
  const greedy = await scene.addRecorder('greedy');
  const seals = newSeals(1000);
  // Rivals fill the queue as new entries would, and leave a log that is quick to audit.
  const request = { token: greedy.token, body: JSON.stringify({ roots: Array(1000).fill(seals[0]) }) };
  const send = async () => {
    const { status, headers, body } = await call(`${log.url}/roots/batch`, request);
    return { status, code: body.code, retryAfter: headers?.get('retry-after') };
  };

  const release = await scene.hold('SELECT FROM head FOR UPDATE');
  const blocked = scene.client.anchor(log, newSeal());
  await until(() => scene.isWaitingFor('transactionid', 'tuple'));
  const flood = startFlood(40, send);
  await until(() => flood.replies.filter(({ code }) => code === 'queue_full').length >= 300);
  const other = scene.client.post(log, newSeal());
  const refusals = flood.replies.length;
  await until(() => flood.replies.length > refusals + 16);
  const stopping = flood.stop();
  await release();

  expect((await other).body.code).not.toBe('queue_full');
  expect((await blocked).body).toHaveProperty('index');
  expect(await stopping).toEqual(new Set([200, 503]));
  expect(flood.replies).toContainEqual({ status: 503, code: 'queue_full', retryAfter: '1' });
  expect((await greedy.anchor(log, seals)).status).toBe(200);
  await scene.expectSound();
});

it('serves writers among greedy readers, readers that never read, and senders that never finish', async () => {
  const scene = await startSmallScene();
  const log = scene.first;
  const byKey = await scene.addKeyRecorder('by-key');
  await scene.client.anchor(log, newSeals(1000));
  const before = residentMiB(log);

  const open = (text) => {
    const socket = connect(log.port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => socket.destroy());
    socket.write(text);
    return socket;
  };
  const page = 'GET /entries?limit=1000 HTTP/1.1\r\nHost: log\r\n\r\n';
  // The replies that these ask for come to 700 MB.
  const deaf = Array.from({ length: 30 }, () => open(page.repeat(60)));
  for (let count = 0; count < 100; count++)
    open('POST /roots HTTP/1.1\r\nHost: log\r\nContent-Length: 64\r\n\r\nab');
  const endless = open(page.repeat(500)).resume();
  await new Promise((resolve) => endless.once('close', resolve));
  await Promise.all(deaf.map((socket) => once(socket, 'readable')));

  const paths = ['entries?limit=1000', 'tile/entries/001', 'entries/17', 'consistency/3/999'];
  const floods = paths.map((path) =>
    startFlood(4, async () => ({ status: (await call(`${log.url}/${path}`)).status })),
  );
  await expectWritersGetThrough(scene, byKey);
  for (const flood of floods) expect(await flood.stop()).toEqual(new Set([200]));
  expect(residentMiB(log) - before).toBeLessThan(300);
  for (const socket of deaf) socket.destroy();
  await scene.expectSound();
});

it('serves token and key writers in a flood of bad tokens, big bodies and false signatures', async () => {
  const scene = await startSmallScene();
  const log = scene.first;
  const byKey = await scene.addKeyRecorder('by-key');
  const genuine = byKey.sign(newSeal());
  const falseOnes = newSeals(999).map((seal) => ({ ...genuine, ...seal }));
  const batch = (roots) => {
    const body = JSON.stringify({ roots });
    return () => call(`${log.url}/roots/batch`, { body });
  };

  // A true signature is public once it is logged, so one at the front proves nothing about the rest.
  const { results } = (await byKey.anchor(log, [genuine, ...falseOnes])).body;
  expect(results.map(({ status }) => status)).toEqual([201, ...Array(999).fill(401)]);
  expect(results[1].detail).toMatch(/does not verify/);
  expect(results[999].detail).toMatch(/not checked, because 32 others/);

  const floods = [
    [
      [401],
      startFlood(8, () => call(`${log.url}/roots`, { token: `holdfast_${Math.random()}`, body: newSeal() })),
    ],
    [[401], startFlood(4, () => call(`${log.url}/roots`, { body: falseOnes[0] }))],
    [[401, 503], startFlood(6, batch([Array(300_000).fill({})]))],
    [[200, 503], startFlood(6, batch([genuine, ...falseOnes]))],
    [[200, 503], startFlood(2, batch(Array(1000).fill(genuine)))],
  ];
  await until(() => floods.every(([, { replies }]) => replies.length > 0));
  await expectWritersGetThrough(scene, byKey);
  const outcomes = await Promise.all(floods.map(([, flood]) => flood.stop()));
  floods.forEach(([expected], at) => expect(expected).toEqual(expect.arrayContaining([...outcomes[at]])));

  const entries = await scene.expectSound();
  const runs = new Set(entries.map(({ run }) => run));
  expect(falseOnes.filter(({ run }) => runs.has(run))).toEqual([]);
});
