import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MOCK_TOKEN, problem, startMockLog } from '../../../test/support/mock-log.js';
import { recordedOps } from '../../../test/support/recorded-ops.js';
import { latch, newOut, policyFile, record, textIn } from '../../../test/support/recorded-run.js';
import { typedError } from '../../../test/support/typed-error.js';
import { resumeRun, startRun } from './public.js';

const BUDGET = { tool_pattern: 'pay', verdict: 'block', history_tool_pattern: 'pay', history_max_calls: 2 };
const policy = policyFile('schema_version = 1', BUDGET);
const pay = (run, n) =>
  run
    .tool(
      'pay',
      async () => 'paid',
    )(n)
    .catch(({ code }) => code);

async function suspended(options = {}) {
  const out = newOut();
  const run = await startRun({ out, log: false, ...options });
  await pay(run, 1);
  await run.suspend();
  return { out, run };
}

async function anchored(marks) {
  const mock = await startMockLog();
  const log = { trust: mock.trust, token: MOCK_TOKEN, timeoutMs: 0 };
  return { mock, log, ...(await suspended({ name: 'job', log, marks, policy })) };
}

test('a resumed run has the chain and the budgets of one that never stopped', async () => {
  const { out } = await suspended({ policy, labels: { a: '1' } });
  const run = await resumeRun(out, { labels: { b: '2' } });
  expect([await pay(run, 2), await pay(run, 3)]).toEqual(['paid', 'blocked']);
  const unbroken = await record(
    async (whole) => [await pay(whole, 1), await pay(whole, 2), await pay(whole, 3)],
    { policy },
  );
  expect((await run.seal()).root).toBe(unbroken.root);
  expect(await recordedOps(out)).toHaveLength(3);
  expect(JSON.parse(textIn(out, 'run_details.json')).labels).toEqual({ a: '1', b: '2' });
  expect(textIn(out, 'meta.json')).not.toContain('recovered');
});

test('a replay can be suspended and resumed too', async () => {
  const { folder } = await record(async (run) => [await pay(run, 1), await pay(run, 1), await pay(run, 1)], {
    policy,
  });
  const run = await resumeRun((await suspended({ replay: folder })).out);
  expect([await pay(run, 1), await pay(run, 1)]).toEqual(['paid', 'blocked']);
  expect((await run.seal()).replay).toEqual({ faithful: true, issues: [] });
});

test('after a crash, open calls are dropped, spend their budget, and the bundle says so', async () => {
  const [live, out] = [newOut(), newOut()];
  await record(
    (run) => {
      const { opened, open } = latch();
      void run.call('pay', 1, () => opened);
      void run.tool('pay', () => opened)(2);
      mkdirSync(out);
      writeFileSync(join(out, 'journal.jsonl'), `${textIn(live, 'journal.jsonl')}{"torn`);
      open(null);
    },
    { out: live, policy },
  );
  await (await resumeRun(out)).suspend();
  const run = await resumeRun(out);
  expect(await pay(run, 3)).toBe('blocked');
  await run.seal();
  expect((await recordedOps(out)).map(({ outcome }) => outcome?.error.error_kind)).toEqual([
    'drop',
    'drop',
    undefined,
  ]);
  expect(textIn(out, 'meta.json')).toContain('holdfast:recovered-from-journal');
});

test('it keeps its name and its marks, and still requires them', async () => {
  const { mock, log, out } = await anchored('require');
  expect(mock.log.entry(mock.log.size - 1).events).toBe(3);
  const run = await resumeRun(out, { log });
  const { intercept } = mock;
  mock.intercept = () => problem(503, 'database_unavailable');
  expect(await pay(run, 2)).toBe('blocked');
  mock.intercept = intercept;
  expect((await run.seal()).anchoring).toMatchObject({
    status: 'anchored',
    anchor: { entry: { run: 'job' } },
  });
});

test.each([
  ['cut short', (journal) => journal.replace(/^\{"call"[^]*/m, '')],
  ['rewritten', (journal) => journal.replaceAll('"pay"', '"look"')],
])('a journal that was %s to win back a budget does not go on', async (words, edit) => {
  const { log, out } = await anchored('background');
  writeFileSync(join(out, 'journal.jsonl'), edit(textIn(out, 'journal.jsonl')));
  await expect(resumeRun(out, { log })).rejects.toEqual(typedError('damaged_journal', words));
});

test('while the log is unreachable, only a run that does not require marks goes on', async () => {
  const { mock, log, out } = await anchored('require');
  mock.intercept = () => problem(503, 'database_unavailable');
  await expect(resumeRun(out, { log })).rejects.toEqual(typedError('marks_unchecked'));
  const run = await resumeRun(out, { log, marks: 'wait' });
  expect([await pay(run, 2), run.logError]).toEqual(['paid', typedError('log_unreachable')]);
  await run.suspend();
});

test.each([
  ['another policy', { policy }, { policy: policyFile('schema_version = 1') }, 'unchanged'],
  ['a first policy', {}, { policy }, 'no policy'],
  ['no secrets', { secrets: ['hunter2'] }, {}, '`secrets`'],
  ['an empty list of secrets', { secrets: ['hunter2'] }, { secrets: [] }, '`secrets`'],
  ['no redaction', { redact: String }, {}, '`redact`'],
  ['a replay', {}, { replay: 'other' }, 'live'],
  ['a misspelled option', {}, { polcy: 'p' }, 'polcy'],
])('resuming with %s is refused, and loses nothing', async (_, first, second, words) => {
  const { out } = await suspended(first);
  await expect(resumeRun(out, second)).rejects.toEqual(typedError('invalid_option', words));
  expect((await (await resumeRun(out, first)).seal()).calls).toBe(1);
});

test('a policy that was edited meanwhile is refused', async () => {
  const edited = policyFile('schema_version = 1', BUDGET);
  const { out } = await suspended({ policy: edited });
  appendFileSync(edited, '0');
  await expect(resumeRun(out)).rejects.toEqual(typedError('invalid_option', 'unchanged'));
});

test('one process has the run at a time, and a sealed run is over', async () => {
  const { out, run: first } = await suspended();
  expect(await pay(first, 2)).toBe('run_sealed');
  await expect(first.seal()).rejects.toEqual(typedError('run_sealed', 'suspended'));
  const second = await resumeRun(out);
  await expect(resumeRun(out)).rejects.toEqual(typedError('run_alive'));
  await second.seal();
  await expect(resumeRun(out)).rejects.toEqual(typedError('run_sealed'));
  await expect(resumeRun(newOut())).rejects.toEqual(typedError('no_journal'));
});
