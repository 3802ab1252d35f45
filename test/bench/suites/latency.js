import { runLoad } from '../load.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN, tuned } from '../systems/peers.js';

const PLAN = { clients: 1 };

/** V8 compiles a function after so many calls, and one client alone would take long to make them. */
async function startWarm(bench) {
  const log = await startHoldfast(bench);
  await runLoad(log, { clients: 4, warmup: 0, requests: 12_000, seconds: 20 });
  return log;
}

export async function latency(bench) {
  const [ours, tiled, queued] = await bench.compare('1 client', PLAN, [
    { start: startWarm },
    { start: await tuned(bench, tessera, TESSERA.one, PLAN) },
    { start: await tuned(bench, trillian, TRILLIAN.one, PLAN) },
  ]);
  const against = (peer, result) =>
    bench.report.compared(`1 client: ${peer}'s median over Holdfast's`, result, ours, 'p50');
  against('Tessera', tiled);
  against('Trillian', queued);
}
