import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPostgres } from '../../support/postgres.js';

/** For Holdfast and Trillian alike. */
export const POSTGRES_SETTINGS = {
  fsync: 'on',
  synchronous_commit: 'on',
  full_page_writes: 'on',
  shared_buffers: '2GB',
  max_wal_size: '8GB',
  checkpoint_timeout: '15min',
};

/** A cluster for one system, so that it inherits no other's vacuum or checkpoint. */
export async function startDatabase(bench) {
  const postgres = await startPostgres({ settings: POSTGRES_SETTINGS });
  bench.defer(() => postgres.stop());
  const pid = Number.parseInt(readFileSync(join(postgres.folder, 'postmaster.pid'), 'utf8'));
  return { url: await postgres.createDatabase(), pid };
}
