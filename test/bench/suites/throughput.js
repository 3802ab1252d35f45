import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN, tuned } from '../systems/peers.js';

export async function throughput(bench) {
  const plan = { clients: 1024 };
  const [ours, tiled, queued] = await bench.compare('1,024 clients', plan, [
    { start: startHoldfast },
    { start: await tuned(bench, tessera, TESSERA.many, plan) },
    // Trillian answers so many clients in waves about a second long: too long for a trial, and the window needs many.
    {
      start: await tuned(bench, trillian, TRILLIAN.many, { clients: 256 }),
      plan: { warmup: 2 * bench.warmup, seconds: 2 * bench.options.seconds },
    },
  ]);
  const { report } = bench;
  report.ratio('1,024 clients: rate against Tessera', ours.rate, tiled.rate, '/s');
  report.ratio('1,024 clients: rate against Trillian', ours.rate, queued.rate, '/s');
  report.ratio('1,024 clients: p99 against Tessera', ours.p99, tiled.p99, ' ms');
}
