// An example that needs a framework is a private package under examples/, with its own lock file and a link to this clone.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { PROJECT } from './cached-folder.js';

const EXAMPLES = join(PROJECT, 'examples');

export const EXAMPLE_PACKAGES = readdirSync(EXAMPLES).filter((name) =>
  existsSync(join(EXAMPLES, name, 'package.json')),
);

/** A filter for copying examples/. What a package has installed is large, and links back to this clone. */
export const isNotInstalled = (path) => basename(path) !== 'node_modules';

export const installExample = (name) => installPackage(join(EXAMPLES, name));

/** Installs the package in `cwd` unless that is done, and returns its path. Only one test file may use each package. */
export async function installPackage(cwd) {
  const modified = (path) => statSync(join(cwd, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // npm writes the first one last.
  if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
    const flags = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
    await promisify(execFile)('npm', ['ci', '--prefix', cwd, ...flags], { cwd });
  }
  return cwd;
}
