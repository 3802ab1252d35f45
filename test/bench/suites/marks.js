import { runLoad } from '../load.js';
import { reportRoundTrip } from '../systems/delay.js';
import { startHoldfast } from '../systems/holdfast.js';
import { compareAt256 } from './limit.js';

export const MARKS = { marks: 20, balanced: true };
export const SEALS = { balanced: true };

export const DISTANCE_MS = 3;
export const FAR = `database ${DISTANCE_MS} ms away`;

/** V8 compiles a function after so many calls, and each instance must make its own. */
export async function startFarAndWarm(bench, { name = 'Holdfast', instances = 1 } = {}) {
  const system = await startHoldfast(bench, { name: `${name}, ${FAR}`, instances, databaseMs: DISTANCE_MS });
  for (const [kind, plan] of Object.entries({ seals: SEALS, marks: MARKS })) {
    const warmup = { ...plan, clients: 64, warmup: 0, requests: 6000 * instances, seconds: 10 };
    bench.report.progress(`Warm-up, ${kind}`, system.name, await runLoad(system, warmup));
  }
  return system;
}

/** A load for a system that is warm already. A lone client's median needs only a short window. */
export const warmLoad = ({ options }, kind, clients) => ({
  load: `${clients} ${clients === 1 ? 'client' : 'clients'}, ${kind}`,
  plan: {
    ...{ marks: MARKS, seals: SEALS }[kind],
    clients,
    warmup: 1,
    seconds: clients === 1 ? Math.ceil(options.seconds / 3) : options.seconds,
  },
});

export async function marks(bench) {
  const { report } = bench;
  const [sealed, marked] = await compareAt256(bench, [
    { start: startHoldfast },
    { start: startHoldfast, load: '256 clients, marks', plan: MARKS },
  ]);
  report.compared('256 clients: rate of marks against seals', marked, sealed, 'rate');

  await reportRoundTrip(bench, `Marks, ${FAR}: median time of \`SELECT 1\``, DISTANCE_MS);
  const [[seal], [mark]] = await bench.compareUnder(
    [warmLoad(bench, 'seals', 1), warmLoad(bench, 'marks', 1)],
    [{ start: startFarAndWarm }],
  );
  report.compared(`1 client, ${FAR}: median wait for marks against seals`, mark, seal, 'p50');
}
