import { reportRoundTrip } from '../systems/delay.js';
import { startHoldfast } from '../systems/holdfast.js';
import { compareAt256 } from './limit.js';
import { DISTANCE_MS, FAR, startFarAndWarm, warmLoad } from './marks.js';

export async function instances(bench) {
  await onLoopback(bench);
  await atDistance(bench);
}

async function onLoopback(bench) {
  const [one, two] = await compareAt256(bench, [
    { start: () => startHoldfast(bench, { name: 'One instance' }) },
    { start: () => startHoldfast(bench, { name: 'Two instances', instances: 2 }) },
  ]);
  bench.report.compared('256 clients: rate of two instances against one', two, one, 'rate');
}

async function atDistance(bench) {
  await reportRoundTrip(bench, `Instances, ${FAR}: median time of \`SELECT 1\``, DISTANCE_MS);
  // The lone client comes last, when Node has compiled the most.
  const loads = [
    warmLoad(bench, 'marks', 256),
    warmLoad(bench, 'marks', 32),
    warmLoad(bench, 'seals', 32),
    warmLoad(bench, 'marks', 1),
    warmLoad(bench, 'seals', 1),
  ];
  const results = await bench.compareUnder(
    loads,
    ['One instance', 'Two instances', 'Three instances'].map((name, i) => ({
      start: () => startFarAndWarm(bench, { name, instances: i + 1 }),
    })),
  );
  for (const [i, { load, plan }] of loads.entries()) {
    const [one, two, three] = results[i];
    const [what, key] = plan.clients === 1 ? ['median wait', 'p50'] : ['rate', 'rate'];
    for (const [count, result] of Object.entries({ two, three }))
      bench.report.compared(`${load}, ${FAR}: ${what} with ${count} instances against one`, result, one, key);
  }
}
