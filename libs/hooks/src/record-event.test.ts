import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ExternalRun } from '#recorder';
import { recordedOps } from '../../../test/support/recorded-ops.js';
import { temporaryFolder } from '../../../test/support/temporary-folder.js';
import { recordEvent } from './record-event.js';

it('keeps the latest 64 calls open, and still records the result of an older one', async () => {
  const run = await ExternalRun.start({ out: join(temporaryFolder(), 'run'), name: 'run' });
  const call = (id: number) => ({
    conversation: 'c',
    labels: {},
    id: String(id),
    tool: 't',
    arguments: { id },
  });
  for (let id = 0; id < 70; id++) await recordEvent(run, { kind: 'request', ...call(id), canAsk: false });
  expect([run.openCalls[0], run.openCalls.length]).toEqual([6, 64]);

  await recordEvent(run, { kind: 'result', ...call(0), outcome: { output: 'late' } });
  const ops = await recordedOps((await run.seal()).folder);
  expect(ops).toContainEqual(
    expect.objectContaining({ request: { id: 0 }, outcome: { kind: 'ok', output: 'late' } }),
  );
});
