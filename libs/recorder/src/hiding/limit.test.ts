import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { openingsIn } from '../../../../test/support/hidden-files.js';
import { latch, newOut, record } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { resumeRun, startRun } from '../public.js';

/** The recorder keeps 1 MiB and 1000 values of the limits spare. */
const ROOM = vi.hoisted(() => 2 ** 20);
vi.mock('#bundle', async (original) => ({
  ...(await original()),
  MAX_FILE_BYTES: 2 ** 20 + ROOM,
  MAX_JSON_VALUES: 51_000,
}));

const text = (share) => 'x'.repeat(share * ROOM);

test('what the openings have no room for is refused, or stored as its size and hash, and open calls still end', async () => {
  const { folder, result } = await record(
    async (run) => {
      const { opened, open } = latch();
      const slow = Array.from({ length: 50 }, (_, i) => run.tool('slow', () => opened)(i));
      run.note({ thought: text(0.6) });
      expect(() => run.note({ thought: text(0.6) })).toThrow(/hidden_values.jsonl holds/);
      await expect(run.call('t', 0, () => text(0.6))).rejects.toThrow(/the run is full/);
      const given = run.tool('t', (args) => args)(text(0.6));
      expect(() => {
        for (;;) run.note({ thought: text(1 / 1024) });
      }).toThrow(/hidden_values.jsonl holds/);
      open(text(0.25));
      await Promise.all(slow);
      return given;
    },
    { hide: true },
  );
  expect(result).toBe(text(0.6));
  expect(openingsIn(folder).filter(({ value }) => value?.['$holdfast:omitted'])).toHaveLength(52);
  expect(statSync(join(folder, 'hidden_values.jsonl')).size).toBeLessThanOrEqual(ROOM);
});

test('a resumed run has only the room that was left', async () => {
  const out = newOut();
  const run = await startRun({ out, log: false, hide: true });
  run.note({ thought: text(0.75) });
  await run.suspend();
  const resumed = await resumeRun(out);
  await expect(resumed.step({ thought: text(0.5) })).rejects.toEqual(typedError('run_full'));
  await resumed.seal();
});

test('the openings hold no more JSON values than a verifier reads, also after a resume', async () => {
  const [out, many] = [newOut(), Array(30_000).fill(0)];
  const run = await startRun({ out, log: false, hide: true });
  await run.call('t', many, () => null);
  await expect(run.call('t', many, () => null)).rejects.toEqual(typedError('run_full'));
  await run.suspend();
  const resumed = await resumeRun(out);
  await expect(resumed.call('t', many, () => null)).rejects.toEqual(typedError('run_full'));
  await expect(resumed.call('t', null, () => many)).rejects.toThrow(/the run is full/);
  await resumed.seal();
});
