import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SubmissionQueue } from './sequencer.js';

const request = (...ids) => ({ submissions: ids.map((id) => ({ recorder: { id } })) });
const fill = (queue, id) => {
  let accepted = 0;
  while (queue.offer(request(id))) accepted++;
  return accepted;
};

it('lets each recorder take half of the room that is left', () => {
  const queue = new SubmissionQueue(64);
  expect([1, 2, 3].map((id) => fill(queue, id))).toEqual([32, 16, 8]);
});

it('takes all of a request or none, and a refusal uses no room', () => {
  const queue = new SubmissionQueue(8);
  expect(queue.offer(request(2, 1, 1, 1, 1))).toBe(false);
  expect(queue.isEmpty).toBe(true);
  expect(fill(queue, 1)).toBe(4);
});

it('hands out whole requests, oldest first, and one that is larger than a batch alone', () => {
  const queue = new SubmissionQueue(64);
  const requests = [request(1, 1), request(2), request(1, 1, 1, 1, 1), request(3)];
  for (const each of requests) queue.offer(each);
  expect([queue.take(4), queue.take(4), queue.take(4)]).toEqual([
    requests.slice(0, 2),
    [requests[2]],
    [requests[3]],
  ]);
});

it('never holds more than its capacity, and gives all room back', () => {
  const step = fc.oneof(fc.array(fc.nat(5), { minLength: 1, maxLength: 9 }), fc.integer({ min: 1, max: 6 }));
  const holds = (steps) => {
    const queue = new SubmissionQueue(32);
    let held = 0;
    for (const each of steps) {
      if (!Array.isArray(each)) held -= queue.take(each).flatMap(({ submissions }) => submissions).length;
      else if (queue.offer(request(...each))) held += each.length;
      expect(held).toBeLessThanOrEqual(32);
    }
    queue.take(32);
    expect(fill(queue, 0)).toBe(16);
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: 'max' }), holds), { seed: 1 });
});
