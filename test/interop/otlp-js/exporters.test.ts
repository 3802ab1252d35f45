import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { collectorForTest } from '../../e2e/collector/scene.ts';
import { installExample } from '../../support/example-packages.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { tracedRun } from '../../support/traced-run.ts';

test("JavaScript's exporters for JSON and for protobuf give a trace the same root", async () => {
  const cwd = await installExample('../test/interop/otlp-js');
  const collectors = await Promise.all([collectorForTest(), collectorForTest()]);
  const args = ['export.js', ...collectors.map(({ url }) => url)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: cleanEnvironment() });
  await Promise.all(collectors.map((collector) => collector.stop()));
  const [json, protobuf] = await Promise.all(
    collectors.map(({ out }) => tracedRun(join(out, stdout.trim()))),
  );
  expect(json.ops).toMatchObject([
    { tool_name: 'refund', request: { order: 4711 }, outcome: { error: { message: 'the shop is closed' } } },
  ]);
  const root = json.notes('span').find(({ name }) => name === 'agent');
  expect(root.attributes).toEqual({ tokens: -12, temperature: 0.7, stops: ['a', 'é'], ok: true });
  expect(protobuf.notes('span')).toEqual(json.notes('span'));
  expect(protobuf.root).toBe(json.root);
});
