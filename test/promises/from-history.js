import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Build, today } from './build.js';

/** Compiles a commit's command line and libraries, but not its services, into `folder`. They get today's dependencies. */
export async function buildFromHistory(commit, folder) {
  const paths = ['package.json', 'tsconfig.json', 'apps/cli/src', 'libs'];
  const git = spawnSync('git', ['archive', commit, ...paths], { cwd: today.folder, maxBuffer: 2 ** 28 });
  if (git.status !== 0) {
    throw new Error(
      `The release ${commit} is not in this clone's history; run "git fetch --unshallow". (${String(git.error ?? git.stderr).trim()})`,
    );
  }
  execFileSync('tar', ['-x', '-f', '-'], { cwd: folder, input: git.stdout });

  const sources = readdirSync(folder, { recursive: true }).filter((path) =>
    /(?<!\.test|\.d)\.ts$/.test(path),
  );
  await build({
    absWorkingDir: folder,
    entryPoints: sources,
    outbase: '.',
    outdir: 'dist',
    target: 'node20',
  });
  symlinkSync(join(today.folder, 'node_modules'), join(folder, 'node_modules'), 'junction');

  // The packed program holds this same code.
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  manifest.bin.holdfast = 'dist/apps/cli/src/main.js';
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  return new Build(folder);
}
