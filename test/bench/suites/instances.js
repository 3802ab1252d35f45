import { startHoldfast } from '../systems/holdfast.js';
import { compareAt256 } from './limit.js';

export async function instances(bench) {
  const [one, two] = await compareAt256(bench, [
    { start: () => startHoldfast(bench, { name: 'One instance' }) },
    { start: () => startHoldfast(bench, { name: 'Two instances', instances: 2 }) },
  ]);
  bench.report.ratio('256 clients: rate of two instances against one', two.rate, one.rate, '/s');
}
