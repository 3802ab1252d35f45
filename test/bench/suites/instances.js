import { NO_GOAL } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { holdfastAt256, measure256 } from './limit.js';

export async function instances(bench) {
  const one = await bench.once(holdfastAt256);
  const two = await measure256(bench, () => startHoldfast(bench, { name: 'Two instances', instances: 2 }));
  bench.report.ratio('256 clients: rate of two instances against one', NO_GOAL, two.rate, one.rate, '/s');
}
