import { createHash } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { record } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';

// Reaching the real limits would take half a minute.
vi.mock('#bundle', async (original) => ({
  ...(await original()),
  MAX_FILE_BYTES: 2 ** 20 + 100_000,
  MAX_JSON_VALUES: 11_000,
}));

test('through run.tool, what does not fit is recorded as its size and hash, and no call fails', async () => {
  const large = 'x'.repeat(60_000);
  const { ops } = await record(async (run) => {
    const echo = run.tool('echo', (text) => text);
    expect([echo(large), echo(large)]).toEqual([large, large]);
    const chunks = run.tool('chunks', function* () {
      yield* ['small', large, 'after'];
    });
    expect([...chunks()]).toEqual(['small', large, 'after']);
  });
  const omitted = (text) => ({
    '$holdfast:omitted': { bytes: text.length, sha256: createHash('sha256').update(text).digest('hex') },
  });
  expect(ops).toMatchObject([
    { request: omitted(`"${large}"`), outcome: { output: large } },
    { request: omitted(`"${large}"`), outcome: { output: omitted(`"${large}"`) } },
    {
      outcome: {
        output: { '$holdfast:stream': { chunks: ['small'], rest: omitted(`"${large}"\n"after"\n`) } },
      },
    },
  ]);
});

test.each([
  ['bytes', 'x'.repeat(40_000)],
  ['values', Array.from({ length: 4000 }, () => 0)],
])('a run that is out of %s refuses the output, then the call, and is still a bundle', async (_, large) => {
  const { calls } = await record(async (run) => {
    for (let i = 0; i < 2; i++) await run.call('t', {}, () => large);
    await expect(run.call('t', {}, () => large)).rejects.toEqual(typedError('tool_error', 'the run is full'));
    await expect(run.call('t', large, () => 0)).rejects.toEqual(typedError('run_full'));
  });
  expect(calls).toBe(3);
});
