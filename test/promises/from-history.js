import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Build, today } from './build.js';

const sourceOf = (text) => text.replaceAll('./dist/', './').replaceAll(/\.js\b/g, '.ts');

/** Builds a commit's command line, client and recorder, with today's dependencies, in the empty `folder`. */
export async function buildFromHistory(commit, folder) {
  extract(commit, folder);
  // Vitest leaves what is under node_modules to Node.
  const installed = join(folder, 'node_modules/holdfast');
  const manifest = join(folder, 'package.json');
  cpSync(manifest, join(installed, 'package.json'));
  writeFileSync(manifest, sourceOf(readFileSync(manifest, 'utf8')));

  const release = new Build(installed);
  const pack = (source, outfile, options) =>
    build({
      absWorkingDir: folder,
      entryPoints: [source],
      outfile,
      bundle: true,
      platform: 'node',
      target: 'node20',
      nodePaths: [join(today.folder, 'node_modules')],
      ...options,
    });
  await pack('apps/cli/src/main.ts', release.program, {
    external: ['#server', '#witness', '#collector'],
    define: { 'import.meta.url': '__filename' },
  });
  for (const name of ['./client', './recorder']) {
    const path = release.manifest.exports[name].default ?? release.manifest.exports[name];
    // For the dependencies that are CommonJS.
    const js = "const require = process.getBuiltinModule('module').createRequire(import.meta.url);";
    await pack(sourceOf(path), join(installed, path), { format: 'esm', banner: { js } });
  }
  return release;
}

function extract(commit, folder) {
  const paths = ['package.json', 'tsconfig.json', 'apps/cli/src', 'libs'];
  const git = spawnSync('git', ['archive', commit, ...paths], { cwd: today.folder, maxBuffer: 2 ** 28 });
  if (git.status !== 0) {
    const cause = String(git.error ?? git.stderr).trim();
    throw new Error(
      `The release ${commit} is not in this clone's history (${cause}). Run "git fetch --unshallow".`,
    );
  }
  execFileSync('tar', ['-x', '-f', '-'], { cwd: folder, input: git.stdout });
}
