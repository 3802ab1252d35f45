import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, tuned } from '../systems/peers.js';

export const BATCHES = { clients: 8, batch: 1000 };

export async function batch(bench) {
  const plan = { ...BATCHES, proofless: true };
  const [ours, peer] = await bench.compare('Batches of 1,000', BATCHES, [
    { start: startHoldfast },
    { start: await tuned(bench, tessera, TESSERA.batches, plan), load: 'Batches of 1,000, no proofs', plan },
  ]);
  bench.report.compared('Batches: rate against Tessera without proofs', ours, peer, 'rate');
  bench.report.value("Batches: the server's peak memory", ' MB', ours.megabytes);
}
