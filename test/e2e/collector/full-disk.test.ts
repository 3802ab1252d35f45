import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../../support/cli.ts';
import { PROJECT } from '../../support/shell.ts';
import { collectorForTest, contentsOf, expectProblem, openRun, paymentsPolicy, post } from './scene.ts';

it('acknowledges nothing while the disk is full, and takes each request once when there is room', async () => {
  const full = join(temporaryFolder(), 'full');
  const preload = pathToFileURL(join(PROJECT, 'test/support/full-disk.js')).href;
  const collector = await collectorForTest({
    flags: ['--policy', paymentsPolicy()],
    env: { FULL_DISK: full, NODE_OPTIONS: `--import=${preload}` },
  });
  const [run, sealing] = [await openRun(collector), await openRun(collector)];
  for (const one of [run, sealing]) await one.call('read');
  const requests = [
    [204, () => run.send('calls/0', { output: 'the result' })],
    [200, () => run.send('calls', { tool: 'pay.refund', arguments: { cents: 50_000 } }, 'refund')],
    [204, () => run.send('notes', { thought: 'the note' }, 'note')],
    [200, () => sealing.send('seal')],
    [201, () => post(collector, '/runs', { name: 'New' }, 'start')],
  ];

  writeFileSync(full, '');
  for (const [, send] of [...requests, ...requests]) await expectProblem(send(), 503, 'unwritable');
  rmSync(full);
  for (const [status, send] of [...requests, ...requests]) await send().expect(status);

  await collector.kill();
  await collector.start();
  await run.seal();
  const { steps, ops } = await contentsOf(run.folder);
  expect(ops).toMatchObject([{ outcome: { output: 'the result' } }, { disposition: 'blocked' }]);
  expect(steps.filter(({ thought }) => thought === 'the note')).toHaveLength(1);
  expect((await contentsOf(sealing.folder)).ops).toMatchObject([
    { outcome: { error: { error_kind: 'drop' } } },
  ]);
});
