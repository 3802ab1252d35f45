import { execFile, execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cleanEnvironment } from '../support/log-process.js';

const BUILT = join(import.meta.dirname, '../../node_modules/.cache/holdfast-interop/');

/** The global set-up: builds our `peer`, and the tools that go.mod pins. */
export default function build() {
  try {
    execFileSync('go', ['build', '-o', BUILT, './peer', 'tool'], {
      cwd: import.meta.dirname,
      stdio: 'inherit',
    });
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    throw new Error('Go is not installed. These tests need the version in test/interop/go.mod.');
  }
}

export const programPath = (name) => join(BUILT, name);

/** Rejects, with the program's stderr, unless it exits 0. */
export async function run(name, ...args) {
  const options = { env: cleanEnvironment(), timeout: 50_000, maxBuffer: 2 ** 26 };
  return (await promisify(execFile)(programPath(name), args, options)).stdout;
}

export async function peer(command, request) {
  return JSON.parse(await run('peer', command, JSON.stringify(request)));
}
