import { atLeast, atMost } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN, tuned } from '../systems/peers.js';

export async function throughput(bench) {
  const measure = (start, window) => bench.measureFresh('1,024 clients', start, { clients: 1024, ...window });
  const ours = await measure(startHoldfast);
  const tiled = await measure(await tuned(bench, tessera, TESSERA.many, { clients: 1024 }));
  // Trillian answers so many clients in waves about a second long: too long for a trial, and the window needs many.
  const start = await tuned(bench, trillian, TRILLIAN.many, { clients: 256 });
  const queued = await measure(start, { warmup: 2 * bench.warmup, seconds: 2 * bench.options.seconds });
  const { report } = bench;
  report.ratio('1,024 clients: rate against Tessera', atLeast(1.3), ours.rate, tiled.rate, '/s');
  report.ratio('1,024 clients: rate against Trillian', atLeast(15), ours.rate, queued.rate, '/s');
  report.ratio('1,024 clients: p99 against Tessera', atMost(1), ours.p99, tiled.p99, ' ms');
}
