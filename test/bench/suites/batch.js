import { startHoldfast } from '../systems/holdfast.js';

export const BATCHES = { clients: 8, batch: 1000 };

export async function batch(bench) {
  await bench.measureFresh('Batches of 1,000', startHoldfast, BATCHES);
}
