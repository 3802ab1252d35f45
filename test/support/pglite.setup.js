// A global set-up: runs PGlite's slow initdb once, and has every new log in the tests copy the result.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '../..');
const cache = join(root, 'node_modules/.cache/holdfast');

export default async function setUp() {
  const recipe = createHash('sha256')
    .update(readFileSync(join(root, 'node_modules/@electric-sql/pglite/package.json')))
    .update(readFileSync(join(root, 'apps/server/src/storage/embedded/cluster.ts')));
  const template = join(cache, `pglite-${recipe.digest('hex').slice(0, 16)}`);
  if (!existsSync(template)) await makeTemplate(template);
  process.env.TEST_PGLITE_TEMPLATE = template;
}

async function makeTemplate(template) {
  const { createCluster } = await import('../../apps/server/src/storage/embedded/cluster.ts');
  mkdirSync(cache, { recursive: true });
  const scratch = mkdtempSync(join(cache, 'scratch-'));
  await createCluster(join(scratch, 'database'));
  // Another test run may have got there first.
  if (!existsSync(template)) renameSync(join(scratch, 'database'), template);
  rmSync(scratch, { recursive: true });
}
