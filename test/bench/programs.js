// Building and starting the programs of the benchmark.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { cleanEnvironment } from '../support/log-process.js';

const BUILT = join(import.meta.dirname, '../../node_modules/.cache/holdfast-bench');

const running = new Set();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export function go(...args) {
  try {
    return execFileSync('go', args, { cwd: import.meta.dirname, encoding: 'utf8' }).trim();
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    throw new Error('Go is not installed. This suite needs the version in test/bench/go.mod.');
  }
}

const built = new Set();

/** Builds the Go program in that folder of test/bench, and gives its path. */
export function goProgram(folder) {
  const path = join(BUILT, folder);
  if (!built.has(folder)) go('build', '-o', path, `./${folder}`);
  built.add(folder);
  return path;
}

/** Starts a program that does not outlive the benchmark. `lines` are those of its standard output. */
export function startProgram(path, args) {
  const child = spawn(path, args, { env: cleanEnvironment(), stdio: ['ignore', 'pipe', 'pipe'] });
  running.add(child);
  let stderr = '';
  child.stderr.on('data', (text) => (stderr = (stderr + text).slice(-2000)));
  const ended = once(child, 'close').then(() => running.delete(child));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    pid: child.pid,
    nextLine: async () => {
      const { value, done } = await lines.next();
      if (!done) return value;
      await ended;
      throw new Error(`${path} ended early (${child.exitCode ?? child.signalCode}):\n${stderr}`);
    },
    stop: async () => {
      child.kill('SIGKILL');
      await ended;
    },
  };
}

/** Starts a server whose first line of output is `{ url, key? }`. */
export async function startServer(path, args) {
  const { pid, nextLine, stop } = startProgram(path, args);
  return { ...JSON.parse(await nextLine()), pid, stop };
}
