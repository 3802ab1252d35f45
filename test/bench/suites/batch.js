import { atLeast } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA, tuned } from '../systems/peers.js';

export const BATCHES = { clients: 8, batch: 1000 };

/** For `bench.once`. */
export const holdfastInBatches = (bench) => bench.measureFresh('Batches of 1,000', startHoldfast, BATCHES);

export async function batch(bench) {
  const ours = await bench.once(holdfastInBatches);
  const plan = { ...BATCHES, proofless: true };
  const start = await tuned(bench, tessera, TESSERA.batches, plan);
  const peer = await bench.measureFresh('Batches of 1,000, no proofs', start, plan);
  bench.report.ratio(
    'Batches: rate against Tessera without proofs',
    atLeast(2.5),
    ours.rate,
    peer.rate,
    '/s',
  );
}
