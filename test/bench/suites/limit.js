import { atLeast, figure } from '../report.js';
import { startFastify } from '../systems/fastify.js';
import { startHoldfast } from '../systems/holdfast.js';

export async function limit(bench) {
  const plan = { clients: 256 };
  const ours = await bench.measureFresh('256 clients', startHoldfast, plan);
  const bare = await bench.measureFresh('256 clients', startFastify, plan);
  const from = `${figure(ours.rate)}/s, ${figure(bare.rate)}/s`;
  bench.report.target('256 clients: rate against bare Fastify', atLeast(0.55), ours.rate / bare.rate, from);
}
