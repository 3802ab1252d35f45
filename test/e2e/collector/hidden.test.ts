import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEED } from '../../support/fuzz.js';
import { filesWith, hiddenBundle, openingsIn } from '../../support/hidden-files.js';
import { exportRequest, newTraceId, postOtlp, span, toolAttributes, toProtobuf } from '../../support/otlp.js';
import { runNames, tracesSealed } from '../../support/traced-run.ts';
import { collectorForTest, expectProblem, openRun, paymentsPolicy } from './scene.ts';

const SECRET = 'Ada-Lovelace-4711';
const VALUES = fc
  .sample(fc.jsonValue({ maxDepth: 2 }), { seed: SEED, numRuns: 20 })
  .map((any) => [SECRET, any]);

test('a run of the API stays as it began through restarts, and its repeats are still known', async () => {
  const flags = ['--policy', paymentsPolicy()];
  const collector = await collectorForTest({ flags });
  const plain = await openRun(collector, { name: 'plain' });
  await collector.restart({ flags: [...flags, '--hide'] });
  const run = await openRun(collector, { name: 'hidden' });
  await plain.call('t', 'in the clear');
  expect(collector.stdout + collector.stderr).toMatch(/"run":"plain".*goes on in the clear/);

  for (const [i, value] of VALUES.entries()) {
    await run.send('notes', { thought: SECRET }, `note ${i}`).expect(204);
    await run.call('t', value, `call ${i}`);
    await run.send(`calls/${i}`, i % 2 ? { error: SECRET } : { output: value }).expect(204);
  }
  expect((await run.call('pay.refund', { cents: 10001, to: SECRET })).verdict).toBe('block');
  const open = await run.call('pay.refund', { cents: 5, to: SECRET }, 'open');
  const logs = collector.stdout + collector.stderr;
  await collector.kill();
  await collector.start({ flags });

  expect(await run.call('pay.refund', { cents: 5, to: SECRET }, 'open')).toEqual({
    ...open,
    verdict: 'allow',
  });
  await expectProblem(run.send('calls', { tool: 't', arguments: SECRET }, 'open'), 422, 'key_reused');
  await run.send('notes', { thought: SECRET }, 'note 0').expect(204);
  await run.send('calls/0', { output: VALUES[0] }).expect(204);
  await run.send('calls/1', { error: SECRET }).expect(204);
  await expectProblem(run.send('calls/0', { output: SECRET }), 409, 'other_answer');
  await run.send(`calls/${open.call}`, { output: SECRET }).expect(204);
  expect(filesWith(collector.out, SECRET)).toEqual(['hidden/hidden_values.jsonl']);

  await Promise.all([run.seal(), plain.seal()]);
  expect(filesWith(collector.out, SECRET)).toEqual(['hidden/hidden_values.jsonl']);
  expect(logs + collector.stdout + collector.stderr).not.toContain(SECRET);
  expect((await hiddenBundle(run.folder)).hidden).toEqual({ shown: 3 * VALUES.length + 3, missing: [] });
  expect((await hiddenBundle(plain.folder)).hidden).toBeUndefined();
});

test("a trace's spans wait encrypted, stay hidden through a restart, and leave no hash behind", async () => {
  const collector = await collectorForTest({ flags: ['--hide', '--idle', '0'] });
  const id = newTraceId();
  const children = VALUES.map((value, i) =>
    span(id, i + 2, { attributes: toolAttributes('search', value, SECRET) }),
  );
  const send = async (...spans) => {
    const { status, body } = await postOtlp(collector, toProtobuf(exportRequest(spans, { user: SECRET })));
    expect([status, body.length]).toEqual([200, 0]);
  };
  for (const child of children.slice(0, 10)) await send(child);
  expect(filesWith(collector.out, SECRET)).toEqual([]);
  await collector.kill();
  await collector.start({ flags: ['--idle', '0'] });
  await send(...children);
  expect(filesWith(collector.out, SECRET)).toEqual([]);
  await send(span(id, 1, { name: SECRET }));
  await tracesSealed(collector);
  await send(...children);
  await tracesSealed(collector);

  expect(runNames(collector)).toEqual([id]);
  expect(filesWith(collector.out, SECRET)).toEqual([`${id}/hidden_values.jsonl`]);
  const { calls, hidden } = await hiddenBundle(join(collector.out, id));
  expect([calls.executed, hidden.missing]).toEqual([VALUES.length, []]);
  expect(openingsIn(join(collector.out, id)).filter(({ value }) => value === SECRET)).toHaveLength(
    VALUES.length,
  );
  const state = join(collector.out, '.collector/traces-v1');
  expect(readdirSync(join(state, 'open'))).toEqual([]);
  const { spans } = JSON.parse(readFileSync(join(state, 'sealed', id), 'utf8'));
  expect(spans.map(([, digest]) => digest)).toEqual(Array(VALUES.length + 1).fill(null));
});

test('spans that waited from before --hide become a hidden run', async () => {
  const collector = await collectorForTest({ flags: ['--idle', '0'] });
  const id = newTraceId();
  await postOtlp(collector, toProtobuf(exportRequest([span(id, 2, { name: SECRET })])));
  await collector.restart({ flags: ['--idle', '0', '--hide'] });
  await postOtlp(collector, toProtobuf(exportRequest([span(id, 1)])));
  await tracesSealed(collector);
  expect(filesWith(collector.out, SECRET)).toEqual([`${id}/hidden_values.jsonl`]);
});
