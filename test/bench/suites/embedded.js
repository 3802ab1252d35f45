import { startLog } from '../../support/log-process.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { peakMegabytes } from '../usage.js';
import { BATCHES } from './batch.js';

export async function embedded(bench) {
  await compareStarts(bench);
  const log = await startHoldfast(bench, { name: 'Holdfast on PGlite', embedded: true });
  await bench.measure('1 client', log, { clients: 1 });
  await bench.measure('256 clients', log, { clients: 256 });
  await bench.measure('Batches of 1,000', log, BATCHES);
}

/** Each round starts a new log and then restarts it, so that a slow spell of the machine falls on both. */
async function compareStarts(bench) {
  const [firsts, restarts] = [[], []];
  for (let round = 0; round < bench.options.rounds; round++)
    await bench.scope(async () => {
      const first = await measureStart(() => startLog());
      bench.defer(() => first.log.remove());
      await first.log.stop();
      firsts.push(first);
      restarts.push(await measureStart(() => first.log.start()));
    });

  const both = (field, unit) => `${spread(firsts, field, unit)}, restart ${spread(restarts, field, unit)}`;
  bench.report.value(
    'First start on PGlite: time against a restart',
    '×',
    median(firsts, 'seconds') / median(restarts, 'seconds'),
    both('seconds', ' s'),
  );
  bench.report.value(
    'First start on PGlite: peak memory',
    ' MB',
    median(firsts, 'megabytes'),
    both('megabytes', ' MB'),
  );
}

/** From the spawn until the log listens. */
async function measureStart(start) {
  const began = performance.now();
  const log = await start();
  return { log, seconds: (performance.now() - began) / 1000, megabytes: peakMegabytes(log.pid) };
}

const sorted = (starts, field) => starts.map((start) => start[field]).toSorted((a, b) => a - b);
const median = (starts, field) => sorted(starts, field)[Math.floor(starts.length / 2)];

function spread(starts, field, unit) {
  const values = sorted(starts, field);
  return `${figure(median(starts, field))}${unit} (${figure(values[0])}–${figure(values.at(-1))})`;
}
