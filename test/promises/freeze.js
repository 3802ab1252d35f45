// Freezes a release: node test/promises/freeze.js <a built checkout of it> [surface|stored]
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, hostname, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../support/postgres.js';
import { Build } from './build.js';
import { releases, RELEASES_FOLDER } from './releases.js';
import { ARCHIVE, pack } from './stored/archive.js';
import { makeStored } from './stored/make.js';
import { extractSurface } from './surface/extract.js';
import { Surface } from './surface/surface.js';

const [checkout, only] = process.argv.slice(2);
if (checkout === undefined) throw new Error('Give the folder of a built checkout of the release.');
const build = new Build(checkout);
const git = (...args) => execFileSync('git', args, { cwd: checkout, encoding: 'utf8' }).trim();
if (git('status', '--porcelain') !== '') throw new Error(`${checkout} has changes that are not committed.`);

const commit = git('rev-parse', 'HEAD').slice(0, 7);
const known = releases.findIndex((release) => release.commit === commit);
const earlier = known === -1 ? releases : releases.slice(0, known);
const folder = join(RELEASES_FOLDER, `${earlier.length + 1}-${commit}`);

const scratch = mkdtempSync(join(tmpdir(), 'holdfast-freeze-'));
const postgres = await startPostgres();
const workplace = async () => ({
  cwd: mkdtempSync(join(scratch, 'work-')),
  databaseUrl: await postgres.createDatabase(),
});
try {
  mkdirSync(folder, { recursive: true });
  if (only !== 'stored') {
    const surface = await extractSurface(build, await workplace());
    const texts = earlier.map((release) => readFileSync(join(release.folder, 'surface.txt'), 'utf8'));
    writeFileSync(join(folder, 'surface.txt'), surface.without(Surface.parse(...texts)).toString());
  }
  if (only !== 'surface') {
    const place = await workplace();
    await makeStored(build, place);
    // A short name would be found in any database, by chance or as a word.
    const names = [hostname(), userInfo().username].filter((name) => name.length > 5);
    const paths = [scratch, build.folder, import.meta.dirname, `${homedir()}/`];
    pack(place.cwd, join(folder, ARCHIVE), [...names, ...paths]);
  }
} finally {
  await postgres.stop();
  rmSync(scratch, { recursive: true });
}
console.log(`Wrote ${folder}`);
