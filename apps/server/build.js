// Makes the empty embedded database that a first start unpacks: see src/storage/embedded/cluster.ts.
// Every log starts from these same files, so they must hold nothing of a log's own.
/* oxlint-disable no-restricted-imports -- this is the server's own code, compiled */
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join, sep } from 'node:path';
import { gzipSync } from 'node:zlib';
import { TEMPLATE } from '../../dist/apps/server/src/storage/embedded/cluster.js';
import { migrateJobSchema } from '../../dist/apps/server/src/storage/job-schema.js';

const CACHE = 'node_modules/.cache/holdfast';
const INPUTS = [
  'apps/server/build.js',
  'apps/server/src/storage/job-schema.ts',
  'node_modules/@electric-sql/pglite/package.json',
  'node_modules/bullmq/package.json',
];

const hash = createHash('sha256');
for (const path of INPUTS) hash.update(fs.readFileSync(path));
const cached = join(CACHE, `template-${hash.digest('hex').slice(0, 16)}.zip`);
if (!fs.existsSync(cached)) await makeTemplate(cached);
fs.copyFileSync(cached, TEMPLATE);

async function makeTemplate(path) {
  fs.mkdirSync(CACHE, { recursive: true });
  const scratch = fs.mkdtempSync(join(CACHE, 'scratch-'));
  try {
    await initialise(join(scratch, 'database'));
    // Renamed once it is whole, since another build may be looking for it.
    fs.writeFileSync(join(scratch, 'zip'), await zip(join(scratch, 'database')), { flush: true });
    fs.renameSync(join(scratch, 'zip'), path);
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

async function initialise(folder) {
  const { PGlite } = await import('@electric-sql/pglite');
  const { NodeFS } = await import('@electric-sql/pglite/nodefs');
  const startParams = [...PGlite.defaultStartParams, '-c', 'wal_recycle=off'];
  const pglite = await PGlite.create({ fs: new NodeFS(folder), startParams });
  // Nothing could ever vacuum these two, and their age would lead to transaction id wraparound.
  await pglite.exec('UPDATE pg_database SET datistemplate = false');
  await pglite.exec('DROP DATABASE template0');
  await pglite.exec('DROP DATABASE template1');
  // BullMQ's migrations would add 1 s to a first start. The log's own add 0.2 s and are left to it, since a lost
  // database is known by its lack of the log's tables.
  await migrateJobSchema({
    // Only `exec` takes several statements, and only `query` takes values.
    query: async (sql, values) =>
      (values ? await pglite.query(sql, values) : (await pglite.exec(sql)).at(-1)).rows,
  });
  // The last checkpoint then deletes the write-ahead log of all the above, which would be more than half of the zip.
  await pglite.exec('SELECT pg_switch_wal()');
  await pglite.close();
}

/** Folders get entries too, since Postgres needs its empty ones. */
async function zip(folder) {
  const { zipSync } = await import('fflate');
  const entries = fs.readdirSync(folder, { recursive: true }).map((name) => {
    const path = join(folder, name);
    return [
      name.replaceAll(sep, '/'),
      fs.statSync(path).isDirectory() ? {} : gzipSync(fs.readFileSync(path)),
    ];
  });
  return zipSync(Object.fromEntries(entries), { level: 0 });
}
