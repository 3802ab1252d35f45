import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { JOURNAL_FILE } from '#bundle';
import { holdfast } from '../../support/cli.js';
import { startLog } from '../../support/log-process.js';
import { exportRequest, newTraceId, postOtlp, span, toolAttributes, toProtobuf } from '../../support/otlp.js';
import { runNames, tracedRun, tracesSealed } from '../../support/traced-run.ts';
import { collectorForTest } from './scene.ts';

const KILLS = Number(process.env.OTLP_KILLS ?? 6);
const EXPORTERS = 3;
const SPANS_A_BATCH = 20;

test('killed again and again, also during seals, it puts each acknowledged span in exactly one bundle', async () => {
  const log = await startLog();
  onTestFinished(() => log.remove());
  // The limit keeps the exporters from running far ahead of the seals.
  const collector = await collectorForTest({ log, flags: ['--idle', '0.02', '--max-open-runs', '9'] });
  const acknowledged: string[] = [];
  let isLoaded = true;

  async function deliver(spans) {
    const body = toProtobuf(exportRequest(spans));
    for (;;) {
      const reply = await postOtlp(collector, body).catch(() => undefined);
      if (reply?.status === 200) return expect(reply.body).toHaveLength(0);
      expect([undefined, 429, 503]).toContain(reply?.status);
      await setTimeout(20);
    }
  }

  /** Children, the root with more of them, a repeat as after a lost reply, and some that may be late. */
  async function exportTraces() {
    while (isLoaded) {
      const id = newTraceId();
      const [first, second, last] = [0, 1, 2].map((batch) =>
        Array.from({ length: SPANS_A_BATCH }, (_, i) => {
          const number = 2 + batch * SPANS_A_BATCH + i;
          return span(id, number, { attributes: toolAttributes('search', { number }, `${id} ${number}`) });
        }),
      );
      second.push(span(id, 1));
      for (const spans of [first, second, first]) await deliver(spans);
      await setTimeout(25);
      for (const spans of [last, second]) await deliver(spans);
      acknowledged.push(...[first, second, last].flat().map(({ spanId }) => `${id} ${spanId}`));
    }
  }

  const isSealing = () =>
    readdirSync(collector.out).some((name) => existsSync(join(collector.out, name, JOURNAL_FILE)));
  const exporters = Promise.all(Array.from({ length: EXPORTERS }, exportTraces));
  let killsInSeals = 0;
  for (let kill = 0; kill < KILLS || killsInSeals < KILLS / 2; kill++) {
    await Promise.race([exporters, setTimeout((kill * 137) % 600)]);
    while (!isSealing()) await Promise.race([exporters, setTimeout(1)]);
    await collector.kill();
    killsInSeals += Number(isSealing());
    await collector.start();
  }
  isLoaded = false;
  await exporters;
  await tracesSealed(collector);
  await collector.restart({ flags: ['--seal-on-exit'] });
  expect((await collector.stop()).status).toBe(0);

  const recorded = [];
  for (const name of runNames(collector)) {
    const { spanIds, ops, isAbandoned } = await tracedRun(join(collector.out, name));
    const [id] = name.split('-');
    const numbers = spanIds.map((spanId) => Number.parseInt(spanId, 16)).filter((number) => number > 1);
    expect(ops.map(({ outcome }) => outcome.output)).toEqual(numbers.map((number) => `${id} ${number}`));
    expect(isAbandoned).toBe(false);
    recorded.push(...spanIds.map((spanId) => `${id} ${spanId}`));
  }
  expect(recorded.length).toBeGreaterThan(0);
  const byText = (a, b) => a.localeCompare(b);
  expect(recorded.toSorted(byText)).toEqual(acknowledged.toSorted(byText));
  // An audit also fails on a name in the log that has no bundle.
  const { status, json } = await holdfast(['audit', collector.out, '--recorder', 'local', '--json'], {
    env: log.env,
  });
  expect({ status, observed: json.summary.observed }).toEqual({
    status: 0,
    observed: runNames(collector).length,
  });
});
