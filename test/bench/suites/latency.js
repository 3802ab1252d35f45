import { startHoldfast } from '../systems/holdfast.js';

export async function latency(bench) {
  await bench.measureFresh('1 client', startHoldfast, { clients: 1 });
}
