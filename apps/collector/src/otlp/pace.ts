import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 3;

/** Visits each item, and lets other requests in every few milliseconds. */
export async function forEachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  let pauseAt = performance.now() + SLICE_MS;
  for (const item of items) {
    visit(item);
    if (performance.now() < pauseAt) continue;
    await setImmediate();
    pauseAt = performance.now() + SLICE_MS;
  }
}
