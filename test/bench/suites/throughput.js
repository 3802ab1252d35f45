import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN, tuned } from '../systems/peers.js';

export async function throughput(bench) {
  const plan = { clients: 1024 };
  const [ours, fewer, tiled, queued] = await bench.compare('1,024 clients', plan, [
    { start: startHoldfast },
    { start: startHoldfast, load: '256 clients', plan: { clients: 256 } },
    { start: await tuned(bench, tessera, TESSERA.many, plan) },
    // Trillian answers so many clients in waves about a second long: too long for a trial, and the window needs many.
    {
      start: await tuned(bench, trillian, TRILLIAN.many, { clients: 256 }),
      plan: { warmup: 2 * bench.warmup, seconds: 2 * bench.options.seconds },
    },
  ]);
  const { report } = bench;
  report.compared('1,024 clients: rate against Tessera', ours, tiled, 'rate');
  report.compared('1,024 clients: rate against Trillian', ours, queued, 'rate');
  report.compared('1,024 clients: p99 against Tessera', ours, tiled, 'p99');
  report.compared('1,024 clients: rate against 256 clients', ours, fewer, 'rate');
  report.value("1,024 clients: the server's peak memory", ' MB', ours.megabytes);
}
