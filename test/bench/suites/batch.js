import { atLeast } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { tessera, TESSERA } from '../systems/peers.js';

export const BATCHES = { clients: 8, batch: 1000 };

/** For `bench.once`. */
export const holdfastInBatches = (bench) => bench.measureFresh('Batches of 1,000', startHoldfast, BATCHES);

export async function batch(bench) {
  const ours = await bench.once(holdfastInBatches);
  const start = tessera(TESSERA.batches, 'Tessera, no proofs');
  const peer = await bench.measureFresh('Batches of 1,000', start, { ...BATCHES, proofless: true });
  bench.report.ratio(
    'Batches: rate against Tessera without proofs',
    atLeast(2.5),
    ours.rate,
    peer.rate,
    '/s',
  );
}
