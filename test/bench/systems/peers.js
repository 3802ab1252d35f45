// The Go logs, and the settings that are tried for each load.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { queryOnce } from '../../support/postgres.js';
import { runLoad } from '../load.js';
import { go, goProgram, startServer } from '../programs.js';
import { figure } from '../report.js';
import { startDatabase } from './postgres.js';

export const TESSERA_MODULE = 'github.com/transparency-dev/tessera';
export const TRILLIAN_MODULE = 'github.com/google/trillian';

// Tessera publishes when a batch lands 100 ms or more after its last checkpoint, and otherwise 100 ms after the last
// batch. So a batch that is held for just that long can be proved sooner than one that is written at once.
export const TESSERA = {
  one: [
    { batchSize: 1, batchAgeMs: 1, pollMs: 1 },
    { batchSize: 256, batchAgeMs: 100, pollMs: 1 },
  ],
  many: [10, 50, 90, 100].map((batchAgeMs) => ({ batchSize: 2048, batchAgeMs, pollMs: 2 })),
  batches: [
    { batchSize: 1000, antispamBatch: 1500 },
    { batchSize: 4000, antispamBatch: 1500 },
    { batchSize: 4000, antispamBatch: 10_000 },
  ].map((settings) => ({ ...settings, batchAgeMs: 50, pollMs: 1000 })),
};

export const TRILLIAN = {
  one: [{ connections: 2, intervalMs: 0, plans: 'auto' }],
  many: [
    { connections: 4, intervalMs: 50, plans: 'auto' },
    { connections: 16, intervalMs: 50, plans: 'auto' },
    { connections: 8, intervalMs: 50, plans: 'force_custom_plan' },
  ],
};

const TRIAL = { warmup: 1, seconds: 2 };

/** Tries each of the settings briefly under `plan`, and gives what starts the peer with the fastest. */
export async function tuned(bench, peer, candidates, plan) {
  if (!bench.options.peers || candidates.length === 1) return peer(candidates[0]);
  const trials = [];
  for (const settings of candidates)
    await bench.scope(async () => {
      const system = await peer(settings)(bench);
      const { rate, p50, failures } = await runLoad(system, { ...plan, ...TRIAL });
      trials.push({ settings, name: system.name, rate, p50, failed: Object.keys(failures).join(', ') });
    });
  const [best] = trials.toSorted((a, b) => (plan.clients === 1 ? a.p50 - b.p50 : b.rate - a.rate));
  for (const { settings, name, rate, p50, failed } of trials) {
    bench.report.failed ||= failed !== '';
    bench.report.row("Trials of the peers' settings", {
      Peer: name,
      Clients: plan.clients,
      Settings: Object.entries(settings)
        .map((pair) => pair.join(' '))
        .join(', '),
      'Entries/s': figure(rate),
      'Median ms': figure(p50),
      Outcome: failed || (settings === best.settings ? 'used' : undefined),
    });
  }
  return peer(best.settings);
}

export const tessera = (settings) =>
  starter('Tessera', 'peers/tessera', (bench) => {
    const folder = mkdtempSync(join(tmpdir(), 'holdfast-tessera-'));
    bench.defer(() => rmSync(folder, { recursive: true }));
    return { settings: { ...settings, folder } };
  });

export const trillian = ({ plans, ...settings }) =>
  starter('Trillian', 'peers/trillian', async (bench) => {
    const { url, pid } = await startDatabase(bench);
    const source = go('list', '-m', '-f', '{{.Dir}}', TRILLIAN_MODULE);
    await queryOnce(url, readFileSync(join(source, 'storage/postgresql/schema/storage.sql'), 'utf8'));
    const databaseUrl = `${url}?sslmode=disable&plan_cache_mode=${plans}`;
    return { settings: { ...settings, databaseUrl }, pids: { postgres: [pid] } };
  });

const starter = (name, folder, prepare) => async (bench) => {
  if (!bench.options.peers) return undefined;
  const program = goProgram(folder);
  const { settings, pids } = await prepare(bench);
  const { url, key, pid, stop } = await startServer(program, [JSON.stringify(settings)]);
  bench.defer(stop);
  return { name, urls: [url], key, pids: { server: [pid], ...pids } };
};
