// Changes one of a peer's settings at a time, to show that those in use are its best.
import { tessera, TESSERA, trillian, TRILLIAN } from '../systems/peers.js';
import { BATCHES } from './batch.js';
import { longWindow } from './throughput.js';

export async function tuning(bench) {
  const sweep = async (load, plan, name, peer, chosen, others) => {
    const changes = Object.entries(others).flatMap(([key, values]) => values.map((value) => [key, value]));
    await bench.measureFresh(load, peer(chosen, `${name} as chosen`), plan);
    for (const [key, value] of changes)
      await bench.measureFresh(load, peer({ ...chosen, [key]: value }, `${name}, ${key} ${value}`), plan);
  };
  const [one, many] = [{ clients: 1 }, { clients: 1024 }];
  await sweep('1 client', one, 'Tessera', tessera, TESSERA.one, { batchSize: [256], pollMs: [5] });
  await sweep('1,024 clients', many, 'Tessera', tessera, TESSERA.many, {
    batchSize: [256],
    batchAgeMs: [2, 5, 20, 50],
    pollMs: [1, 10],
  });
  await sweep('Batches of 1,000', { ...BATCHES, proofless: true }, 'Tessera', tessera, TESSERA.batches, {
    batchSize: [1000, 8000],
    antispamBatch: [1500],
  });
  await sweep('1 client', one, 'Trillian', trillian, TRILLIAN.one, { plans: ['force_custom_plan'] });
  await sweep('1,024 clients', { ...many, ...longWindow(bench) }, 'Trillian', trillian, TRILLIAN.many, {
    connections: [4, 16, 32],
    intervalMs: [0, 30, 300],
    plans: ['force_custom_plan'],
  });
}
