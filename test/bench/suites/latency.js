import { atLeast } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN } from '../systems/peers.js';

const measure = (bench, start) => bench.measureFresh('1 client', start, { clients: 1 });

/** For `bench.once`. */
export const tesseraLatency = (bench) => measure(bench, tessera(TESSERA.one));

export async function latency(bench) {
  const ours = await measure(bench, startHoldfast);
  const compare = (peer, { p50 }, times) =>
    bench.report.ratio(`1 client: ${peer}'s median over Holdfast's`, atLeast(times), p50, ours.p50, ' ms');
  compare('Tessera', await bench.once(tesseraLatency), 50);
  compare('Trillian', await measure(bench, trillian(TRILLIAN.one)), 10);
}
