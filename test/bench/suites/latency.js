import { runLoad } from '../load.js';
import { atLeast } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN, tuned } from '../systems/peers.js';

const PLAN = { clients: 1 };

const measure = (bench, start) => bench.measureFresh('1 client', start, PLAN);

/** For `bench.once`. */
export const tesseraLatency = async (bench) => measure(bench, await tuned(bench, tessera, TESSERA.one, PLAN));

/** One client alone sends too little in a warm-up to get Node's hot path compiled. */
async function startWarm(bench) {
  const log = await startHoldfast(bench);
  await runLoad(log, { clients: 4, warmup: 0, seconds: bench.warmup });
  return log;
}

export async function latency(bench) {
  const ours = await measure(bench, startWarm);
  const compare = (peer, { p50 }, times) =>
    bench.report.ratio(`1 client: ${peer}'s median over Holdfast's`, atLeast(times), p50, ours.p50, ' ms');
  compare('Tessera', await bench.once(tesseraLatency), 50);
  compare('Trillian', await measure(bench, await tuned(bench, trillian, TRILLIAN.one, PLAN)), 10);
}
