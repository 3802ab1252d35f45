import { startFastify } from '../systems/fastify.js';
import { startHoldfast } from '../systems/holdfast.js';

export const compareAt256 = (bench, contenders) => bench.compare('256 clients', { clients: 256 }, contenders);

export async function limit(bench) {
  const [ours, bare] = await compareAt256(bench, [{ start: startHoldfast }, { start: startFastify }]);
  bench.report.compared('256 clients: rate against bare Fastify', ours, bare, 'rate');
}
