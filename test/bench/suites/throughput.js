import { startHoldfast } from '../systems/holdfast.js';

export async function throughput(bench) {
  await bench.measureFresh('1,024 clients', startHoldfast, { clients: 1024 });
}
