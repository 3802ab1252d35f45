import { atLeast, atMost } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, trillian, TRILLIAN } from '../systems/peers.js';

/** Trillian answers so many clients in waves over a second long, and the window has to hold many of them. */
export const longWindow = (bench) => ({ warmup: 2 * bench.warmup, seconds: 3 * bench.options.seconds });

export async function throughput(bench) {
  const measure = (start, window) => bench.measureFresh('1,024 clients', start, { clients: 1024, ...window });
  const ours = await measure(startHoldfast);
  const tiled = await measure(tessera(TESSERA.many));
  const queued = await measure(trillian(TRILLIAN.many), longWindow(bench));
  const { report } = bench;
  report.ratio('1,024 clients: rate against Tessera', atLeast(1.3), ours.rate, tiled.rate, '/s');
  report.ratio('1,024 clients: rate against Trillian', atLeast(15), ours.rate, queued.rate, '/s');
  report.ratio('1,024 clients: p99 against Tessera', atMost(1), ours.p99, tiled.p99, ' ms');
}
