// A global set-up: makes one empty embedded database, which tests copy, since PGlite's initdb takes 10 s of CPU.
import { join } from 'node:path';
import { cachedFolder, PROJECT } from './cached-folder.js';

export const CLUSTER_SOURCE = 'apps/server/src/storage/embedded/cluster.ts';
const INPUTS = ['node_modules/@electric-sql/pglite/package.json', CLUSTER_SOURCE];

export default async function setUp() {
  const inputs = INPUTS.map((path) => join(PROJECT, path));
  process.env.TEST_EMPTY_DATABASE = await cachedFolder('pglite', inputs, async (folder) => {
    const { createCluster } = await import(join(PROJECT, CLUSTER_SOURCE));
    await createCluster(folder);
  });
}
