import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { ServerQueue } from './server-queue.js';

test('lines leave in the order of their places, whichever is ready first', async () => {
  const server = new PassThrough({ encoding: 'utf8' });
  const queue = new ServerQueue(server);
  const [first, refused, third] = [1, 2, 3].map(() => queue.reserve(1));
  third('c');
  queue.send('d');
  queue.sendNow('!');
  await queue.room();
  expect(server.read()).toBe('!');
  first('a');
  expect(server.read()).toBe('a');
  refused();
  refused('b');
  await queue.drained();
  expect(server.read()).toBe('cd');
});
