import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { MOCK_TOKEN, problem, startMockLog } from '../../../../test/support/mock-log.js';
import { latch, newOut } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { startRun } from '../start-run.js';

const start = (mock, options) =>
  startRun({
    out: newOut(),
    name: 'job/1',
    log: { trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 50 },
    ...options,
  });
const marked = (mock) => mock.posts.map(({ body }) => body.events);
const unavailable = () => problem(503, 'database_unavailable');

test('a slow log holds up no call, and the marks that it missed are sent as one', async () => {
  const mock = await startMockLog();
  const run = await start(mock);
  const { opened, open } = latch();
  mock.intercept = (_, honest) => opened.then(honest);
  await run.call('t', 0, () => 0);
  await vi.waitFor(() => expect(marked(mock)).toEqual([0, 2]));
  for (let i = 1; i < 10; i++) await run.call('t', i, () => i);
  open();
  await vi.waitFor(() => expect(marked(mock)).toEqual([0, 2, 20]));
  expect((await run.seal()).anchoring.status).toBe('anchored');
});

test('with "wait", a tool runs only once the log has the steps before it', async () => {
  const mock = await startMockLog();
  const run = await start(mock, { marks: 'wait' });
  mock.intercept = (_, honest) => sleep(10).then(honest);
  const latestMark = () => mock.log.entry(mock.log.size - 1).events;
  for (const events of [0, 2, 4]) expect(await run.call('t', {}, latestMark)).toBe(events);
  await run.seal();
});

test('while the log is unreachable, "wait" lets the tool run and "require" refuses it', async () => {
  const mock = await startMockLog();
  const runs = [await start(mock, { marks: 'wait' }), await start(mock, { marks: 'require', name: 'job/2' })];
  mock.intercept = unavailable;
  for (const run of runs) await run.step({ thought: 'unmarked' });
  expect(await runs[0].call('t', {}, () => 'ran')).toBe('ran');
  expect(runs[0].logError).toEqual(typedError('log_unreachable'));
  await expect(runs[1].call('t', {}, () => 'ran')).rejects.toEqual(typedError('blocked', 'mark'));

  mock.intercept = (_, honest) => honest();
  expect(await runs[1].call('t', {}, () => 'ran')).toBe('ran');
  for (const run of runs) expect((await run.seal()).anchoring.status).toBe('anchored');
});

test('arguments that change while their call waits are not dispatched', async () => {
  const run = await start(await startMockLog(), { marks: 'wait' });
  const args = { amount: 1 };
  const call = run.call('pay', args, () => 'paid');
  args.amount = 1000;
  await expect(call).rejects.toEqual(typedError('blocked', 'changed'));
  await run.seal();
});

test('a redaction that differs each time is no change of the arguments', async () => {
  let count = 0;
  const run = await start(await startMockLog(), { marks: 'wait', redact: () => `secret ${count++}` });
  expect(await run.call('login', 'hunter2', () => 'in')).toBe('in');
  await run.seal();
});

test('a run whose opening got no reply is still sealed under its name', async () => {
  const mock = await startMockLog();
  mock.intercept = ({ method }, honest) => (method === 'POST' ? (honest(), unavailable()) : honest());
  const run = await start(mock);
  mock.intercept = (_, honest) => honest();
  expect((await run.seal()).anchoring).toMatchObject({ anchor: { index: 1, entry: { run: 'job/1' } } });
});

test('a name that is taken, or a refused token, stops the start and leaves no folder', async () => {
  const mock = await startMockLog();
  const first = await start(mock);
  const out = newOut();
  for (const seed of [0, 1])
    await expect(start(mock, { out, seed })).rejects.toEqual(typedError('name_taken'));
  await first.seal();
  mock.intercept = ({ method }, honest) => (method === 'POST' ? problem(401, 'unauthorized') : honest());
  await expect(start(mock, { out, name: 'job/2' })).rejects.toEqual(typedError('unauthorized'));
  expect(existsSync(out)).toBe(false);
});

test('the marks of many runs go together, and each run gets its own answer', async () => {
  const mock = await startMockLog();
  const first = await start(mock, { name: 'job/7' });
  mock.intercept = (_, honest) => sleep(20).then(honest);
  const names = Array.from({ length: 30 }, (_, n) => `job/${n}`);
  const starts = await Promise.allSettled(names.map((name) => start(mock, { name, marks: 'require' })));
  expect(starts.map(({ reason }) => reason?.code)).toEqual(
    names.map((name) => (name === 'job/7' ? 'name_taken' : undefined)),
  );
  const runs = starts.flatMap(({ value }) => value ?? []);
  const hasMark = (run) =>
    mock.log.leaves.some((_, i) => mock.log.entry(i).run === run.name && mock.log.entry(i).events === 1);
  expect(await Promise.all(runs.map((run) => run.tool('t', async () => hasMark(run))()))).not.toContain(
    false,
  );
  expect(mock.requests.map(({ path }) => path)).toContain('/roots/batch');
  for (const run of [first, ...runs]) expect((await run.seal()).anchoring.status).toBe('anchored');
});

test('runs that take turns with their marks all get them', async () => {
  const mock = await startMockLog();
  const runs = await Promise.all(Array.from({ length: 20 }, (_, n) => start(mock, { name: `job/${n}` })));
  for (const run of runs) run.note({ thought: 'one' });
  await vi.waitFor(() => expect(mock.log.size).toBe(40), 20_000);
  await Promise.all(runs.map((run) => run.seal()));
});
