import { expect, it } from 'vitest';
import { startMockWitness } from '../../../../test/support/mock-witness.js';
import { WitnessClient } from './witness-client.js';

async function ask(intercept) {
  const mock = Object.assign(await startMockWitness('w'), { intercept });
  const request = { oldSize: 0, consistency: [], checkpoint: 'note\n' };
  const answer = await new WitnessClient(`${mock.url}/prefix`).addCheckpoint(
    request,
    new AbortController().signal,
  );
  return { ...answer, paths: mock.paths };
}

it('follows no redirect', async () => {
  const answer = await ask(() => ({ status: 307, headers: { location: '/elsewhere' } }));
  expect(answer).toMatchObject({ status: 307, lines: [], paths: ['/prefix/add-checkpoint'] });
});

it('stops reading a reply that is too large', async () => {
  await expect(ask((_, response) => void response.write('x'.repeat(70_000)))).rejects.toThrow('64 KiB');
});

it.each([
  ['17\n', 17],
  ['-1\n', undefined],
  ['18446744073709551615\n', undefined],
])('reads the size in a 409 of %j', async (body, size) => {
  expect((await ask(() => ({ status: 409, body }))).size).toBe(size);
});
