import { startHoldfast } from '../systems/holdfast.js';
import { BATCHES } from './batch.js';

export async function embedded(bench) {
  const log = await startHoldfast(bench, { name: 'Holdfast on PGlite', embedded: true });
  await bench.measure('1 client', log, { clients: 1 });
  await bench.measure('256 clients', log, { clients: 256 });
  await bench.measure('Batches of 1,000', log, BATCHES);
}
