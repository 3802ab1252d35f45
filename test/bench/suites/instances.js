import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';

export async function instances(bench) {
  const plan = { clients: 256 };
  const startTwo = () => startHoldfast(bench, { name: 'Holdfast, two instances', instances: 2 });
  const one = await bench.measureFresh('256 clients', startHoldfast, plan);
  const two = await bench.measureFresh('256 clients', startTwo, plan);
  bench.report.row('Targets', {
    Measure: '256 clients: rate of two instances against one',
    Figures: `${figure(two.rate)}/s, ${figure(one.rate)}/s`,
    Measured: `${figure(two.rate / one.rate)}×`,
  });
}
