import { atLeast } from '../report.js';
import { startFastify } from '../systems/fastify.js';
import { startHoldfast } from '../systems/holdfast.js';

export const measure256 = (bench, start) => bench.measureFresh('256 clients', start, { clients: 256 });

/** For `bench.once`. */
export const holdfastAt256 = (bench) => measure256(bench, startHoldfast);

export async function limit(bench) {
  const ours = await bench.once(holdfastAt256);
  const bare = await measure256(bench, startFastify);
  bench.report.ratio('256 clients: rate against bare Fastify', atLeast(0.55), ours.rate, bare.rate, '/s');
}
