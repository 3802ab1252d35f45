// The Go logs. Each starter takes settings, and gives a function that starts the peer unless peers are left out.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { queryOnce } from '../../support/postgres.js';
import { go, goProgram, startServer } from '../programs.js';
import { startDatabase } from './postgres.js';

export const TESSERA_MODULE = 'github.com/transparency-dev/tessera';
export const TRILLIAN_MODULE = 'github.com/google/trillian';

/** For each load, the best that the `tuning` suite found. */
export const TESSERA = {
  one: { batchSize: 1, batchAgeMs: 1, pollMs: 1 },
  many: { batchSize: 1024, batchAgeMs: 10, pollMs: 2 },
  batches: { batchSize: 4000, batchAgeMs: 50, pollMs: 1000, antispamBatch: 10_000 },
};
export const TRILLIAN = {
  one: { connections: 2, batchSize: 1000, intervalMs: 0, plans: 'auto' },
  many: { connections: 8, batchSize: 1000, intervalMs: 100, plans: 'auto' },
};

export const tessera = (settings, name = 'Tessera') =>
  peer(name, 'peers/tessera', (bench) => {
    const folder = mkdtempSync(join(tmpdir(), 'holdfast-tessera-'));
    bench.defer(() => rmSync(folder, { recursive: true }));
    return { settings: { ...settings, folder } };
  });

export const trillian = ({ plans, ...settings }, name = 'Trillian') =>
  peer(name, 'peers/trillian', async (bench) => {
    const { url, pid } = await startDatabase(bench);
    const source = go('list', '-m', '-f', '{{.Dir}}', TRILLIAN_MODULE);
    await queryOnce(url, readFileSync(join(source, 'storage/postgresql/schema/storage.sql'), 'utf8'));
    const databaseUrl = `${url}?sslmode=disable&plan_cache_mode=${plans}`;
    return { settings: { ...settings, databaseUrl }, pids: { postgres: [pid] } };
  });

const peer = (name, folder, prepare) => async (bench) => {
  if (!bench.options.peers) return undefined;
  const program = goProgram(folder);
  const { settings, pids } = await prepare(bench);
  const { url, key, pid, stop } = await startServer(program, [JSON.stringify(settings)]);
  bench.defer(stop);
  return { name, urls: [url], key, pids: { server: [pid], ...pids } };
};
