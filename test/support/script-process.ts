import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { V8_FLAGS } from './v8-flags.js';

/** A module of the built server, as a quoted specifier for a script to import. */
export const builtModule = (path) =>
  JSON.stringify(pathToFileURL(join(import.meta.dirname, '../../dist/apps/server/src', path)));

/** Runs a script in a process of its own, and collects the lines that it prints. */
export function startScript(script, env = {}) {
  const child = spawn(process.execPath, [...V8_FLAGS, '--input-type=module', '--eval', script], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  const exited = once(child, 'close').then(([status]) => status);
  const kill = () => (child.kill('SIGKILL'), exited);
  onTestFinished(kill);
  return { child, lines, exited, kill };
}
