// Grows one log from a tenth of --entries to all of them, and measures the same things at both sizes.
import { queryOnce } from '../../support/postgres.js';
import { newSeries, runLoad } from '../load.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { peakMegabytes } from '../usage.js';
import { BATCHES } from './batch.js';
import { catchUp } from './monitor.js';

const MAX_FILL_SECONDS = 3600;
const SHARED_PREFIX_BYTES = 28;
const READERS = 4;

/** Each is called as `(bench, log)` on the grown log, while it is still up. */
const ON_THE_GROWN_LOG = [catchUp];

export async function scale(bench) {
  const { report, options } = bench;
  const tenth = Math.round(options.entries / 10 / BATCHES.batch) * BATCHES.batch;
  await measureStorage(bench, tenth / 2, 'a run, a root and a manifest', { manifest: true });
  await measureStorage(bench, tenth / 2, 'a random run name, a root and a manifest', {
    manifest: true,
    randomRuns: true,
  });

  const log = new GrowingLog(bench, await startHoldfast(bench));
  const [small, large] = [tenth, 10 * tenth].map((size) => `at ${size.toLocaleString('en')}`);

  const plain = newSeries();
  const before = await growAndMeasure(log, plain, tenth, tenth, small);
  const after = await growAndMeasure(log, plain, 10 * tenth, tenth, large);
  const sizes = `${large} against that ${small}`;
  report.ratio(`Batches: rate ${sizes}`, after.batches.rate, before.batches.rate, '/s');
  report.ratio(`256 clients: rate ${sizes}`, after.singles.rate, before.singles.rate, '/s');
  report.ratio(`Proof of a root: p99 ${sizes}`, after.proofs.p99, before.proofs.p99, ' ms');
  await log.recordStorage('a run and a root');

  const crowd = `${tenth.toLocaleString('en')} entries`;
  const compare = async (what, series, narrowing) => {
    const { p99 } = await log.prove(series, `Proof of ${what}`, narrowing);
    report.ratio(`Proof of ${what}: p99 against that ${small}`, p99, before.proofs.p99, ' ms');
  };
  const oneRoot = newSeries({ sharedSize: 32, manifest: true });
  await log.append(oneRoot, tenth, 'Filling, one root');
  await compare(`a root that ${crowd} share`, oneRoot);
  await compare('that root, by `?recorder=`', oneRoot, { recorder: 'local' });
  await compare('that root, by `?run=`', oneRoot, { run: true });
  await compare('that root, by `?manifest=`', oneRoot, { manifest: true });

  const onePrefix = newSeries({ sharedSize: SHARED_PREFIX_BYTES });
  await log.append(onePrefix, tenth, 'Filling, one prefix');
  await compare(`a root whose prefix ${crowd} share`, onePrefix);

  const unordered = await log.append(newSeries({ randomRuns: true }), tenth / 2, 'Filling, random run names');
  report.ratio('Batches: random run names against counted ones', unordered.rate, after.batches.rate, '/s');

  report.value("The server's peak memory, through all of this", ' MB', peakMegabytes(log.system.log.pid));
  for (const measure of ON_THE_GROWN_LOG)
    await bench.scope(() => measure(bench, { ...log.system, size: log.size, batchRate: after.batches.rate }));
}

function measureStorage(bench, entries, held, options) {
  return bench.scope(async () => {
    const log = new GrowingLog(bench, await startHoldfast(bench));
    await log.append(newSeries(options), entries);
    await log.recordStorage(held);
  });
}

/** The appends that are measured are the last ones before `size`. */
async function growAndMeasure(log, series, size, tenth, at) {
  const share = (part) => Math.ceil((tenth * part) / BATCHES.batch) * BATCHES.batch;
  const [warmup, singly, batched] = [0.02, 0.1, 0.3].map(share);
  await log.append(series, size - log.size - warmup - singly - batched, 'Filling');
  await log.append(series, warmup, undefined, { clients: 256 });
  const singles = await log.append(series, singly, `256 clients ${at}`, { clients: 256 });
  const batches = await log.append(series, batched, `Batches of 1,000 ${at}`);
  // Twice the warm-up: cold code at the smaller size would flatter every ratio.
  const proofs = await log.prove(series, `Proof of a root ${at}`, {}, 2 * log.bench.warmup);
  return { proofs, singles, batches };
}

class GrowingLog {
  size = 0;
  #counts = new Map();

  constructor(bench, system) {
    this.bench = bench;
    this.system = system;
  }

  /** Recorded only if `load` names it. */
  async append(series, entries, load, shape = BATCHES) {
    const [first, each] = [this.#counts.get(series) ?? 0, shape.batch ?? 1];
    const requests = Math.ceil(entries / each);
    const plan = { ...shape, series, first, requests, warmup: 0, seconds: MAX_FILL_SECONDS };
    const result = await (load ? this.bench.measure(load, this.system, plan) : runLoad(this.system, plan));
    if (result.entries !== requests * each)
      throw new Error(
        `The log took ${result.entries} of ${requests * each}: ${JSON.stringify(result.failures)}`,
      );
    this.#counts.set(series, first + result.entries);
    this.size += result.entries;
    return result;
  }

  async prove(series, load, narrowing, warmup = this.bench.warmup) {
    // Else the writing-out of the fill would be what the tail measures.
    await queryOnce(this.system.databaseUrl, 'CHECKPOINT');
    const lookup = { count: this.#counts.get(series), ...narrowing };
    return this.bench.measure(load, this.system, { clients: READERS, series, lookup, warmup });
  }

  async recordStorage(held) {
    const rows = await queryOnce(
      this.system.databaseUrl,
      `SELECT relname, pg_table_size(oid)::float8 AS bytes FROM pg_class
       WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') ORDER BY relkind DESC, relname`,
    );
    const parts = rows.map(({ relname, bytes }) => [`\`${relname}\``, bytes / this.size]);
    const total = parts.reduce((sum, [, bytes]) => sum + bytes, 0);
    const { report } = this.bench;
    const entries = this.size.toLocaleString('en');
    report.value(`Disk an entry, with ${held}, at ${entries}`, ' B', total);
    report.row('Bytes an entry', {
      'An entry holds': held,
      Entries: entries,
      All: figure(total),
      ...Object.fromEntries(
        parts.filter(([, bytes]) => bytes >= 1).map(([name, bytes]) => [name, figure(bytes)]),
      ),
    });
  }
}
