import { expect, it } from 'vitest';
import { MAX_FALSE_SIGNATURES, SignatureGroup, SignatureQueue } from './signature-queue.js';

function checkAll(queue, count, verify) {
  const group = new SignatureGroup();
  return Promise.all(Array.from({ length: count }, () => queue.check(group, verify)));
}

it('checks a single signature without waiting for the batch before it', async () => {
  const queue = new SignatureQueue(1);
  const order = [];
  const noting = (name) => async () => order.push(name) > 0;
  await Promise.all([checkAll(queue, 100, noting('batch')), checkAll(queue, 1, noting('single'))]);
  expect(order.indexOf('single')).toBe(2);
  expect(order).toHaveLength(101);
});

it('stops checking a batch of false signatures, and no other', async () => {
  const queue = new SignatureQueue(1);
  const [forged, honest] = await Promise.all(
    [false, true].map((holds) => checkAll(queue, 100, async () => holds)),
  );
  expect(forged).toEqual(forged.map((_, at) => (at < MAX_FALSE_SIGNATURES ? 'false' : 'unchecked')));
  expect(honest).toEqual(Array(100).fill('true'));
});

it('keeps room for single signatures when it refuses batches', async () => {
  const queue = new SignatureQueue(1, 8);
  const sent = [20, 1, 1, 1, 1, 1].map((count) => checkAll(queue, count, async () => true));
  const outcomes = (await Promise.allSettled(sent)).map(({ value, reason }) => reason?.code ?? value[0]);
  expect(outcomes).toEqual(['queue_full', 'true', 'true', 'true', 'true', 'queue_full']);
});

it('goes on after a check that throws', async () => {
  const queue = new SignatureQueue(1);
  await expect(checkAll(queue, 1, () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
  expect(await checkAll(queue, 1, async () => true)).toEqual(['true']);
});
