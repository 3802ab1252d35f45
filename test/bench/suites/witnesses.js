import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { witnessFlags } from '../../support/witness-file.js';
import { startWitness } from '../../support/witness-process.js';
import { runLoad } from '../load.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { compareAt256 } from './limit.js';

/** A log that needs all of `count` local witnesses. They need its key, so it starts twice. */
async function startWitnessed(bench, count) {
  const system = await startHoldfast(bench, { name: `Holdfast, witnesses: ${count}` });
  const { log } = system;
  const witnesses = {};
  for (let number = 1; number <= count; number++) {
    const witness = await startWitness({ logs: log.trustPath, name: `w${number}.example` });
    bench.defer(() => witness.remove());
    witnesses[`w${number}`] = witness;
  }
  await log.restart({ flags: witnessFlags(join(log.dataFolder, 'witnesses.txt'), witnesses) });
  const { LogClient } = await import('holdfast/client');
  const client = new LogClient({ trust: await (await fetch(`${log.url}/trust`)).text(), token: log.token });
  const pids = {
    ...system.pids,
    server: [log.pid],
    witnesses: Object.values(witnesses).map(({ pid }) => pid),
  };
  return { ...system, pids, anchor: () => client.anchor({ root: randomBytes(32).toString('hex') }) };
}

/** The milliseconds from each submission to its verified, witnessed receipt, one after another; sorted. */
async function receiptTimes({ anchor }, seconds) {
  const times = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
    const start = performance.now();
    await anchor();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

function describe(times) {
  const at = (share) => times[Math.floor(share * times.length)];
  return { median: at(0.5), text: `${times.length} receipts, p99 ${figure(at(0.99))} ms` };
}

export async function witnesses(bench) {
  const { report, options, warmup } = bench;
  await bench.scope(async () => {
    const system = await startWitnessed(bench, 1);
    await runLoad(system, { clients: 4, warmup: 0, seconds: warmup });
    await receiptTimes(system, warmup);
    const { median, text } = describe(await receiptTimes(system, options.seconds));
    report.value('1 witness: median time to a witnessed receipt', ' ms', median, text);
  });

  const withThree = () => startWitnessed(bench, 3);
  const [alone, cosigned, awaited] = await compareAt256(bench, [
    { start: () => startHoldfast(bench, { name: 'Holdfast, witnesses: 0' }) },
    { start: withThree },
    {
      start: withThree,
      load: '256 clients, and one that waits',
      meanwhile: (system) => receiptTimes(system, warmup + options.seconds),
    },
  ]);
  const against = (measure, result) => report.compared(measure, result, alone, 'rate');
  against('256 clients: rate with three witnesses against none', cosigned);
  against('The same, while a client waits for witnessed receipts', awaited);
}
