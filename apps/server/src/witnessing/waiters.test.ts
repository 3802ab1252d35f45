import { expect, it } from 'vitest';
import { Waiters } from './waiters.js';

it('wakes those whose size is reached, here or by another instance, and lets the rest go', async () => {
  const waiters = new Waiters(async () => 2);
  const [here, elsewhere, never] = [1, 2, 3].map((size) => waiters.until(size, 60_000));
  waiters.reached(1);
  expect([await here, await elsewhere, await waiters.until(3, 1)]).toEqual([true, true, false]);
  waiters.close();
  expect([await never, await waiters.until(3, 60_000)]).toEqual([false, false]);
});
