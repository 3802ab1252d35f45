// Plain JavaScript, so that freeze.js can use it without a test runner.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { HOLDFAST_BIN } from '../support/log-process.js';

const running = new Set();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A built checkout of any version, used only as its package.json offers it to a user. */
export class Build {
  constructor(folder, program) {
    this.folder = resolve(folder);
    this.manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    this.program = program ?? join(this.folder, this.manifest.bin.holdfast);
  }

  /** The file URL of an entry point, such as `recorder`. */
  moduleUrl(name) {
    const target = this.manifest.exports[`./${name}`];
    return pathToFileURL(join(this.folder, target.default ?? target)).href;
  }

  /** Runs `holdfast`. Resolves whatever the exit status is. */
  run(args, options) {
    return startNode([this.program, ...args], options).ended;
  }

  /** Runs a command that must succeed, and gives what it prints with `--json`. */
  async json(args, options) {
    const { status, stdout, stderr } = await this.run([...args, '--json'], options);
    if (status !== 0) throw new Error(`holdfast ${args.join(' ')} exited ${status}:\n${stderr}${stdout}`);
    return JSON.parse(stdout);
  }

  /** Starts `serve` or `witness` on a free port. Gives what it prints with `--json`, and `stop()`. */
  async start(args, { env, cwd } = {}) {
    const { child, firstLine, ended } = startNode([this.program, ...args, '--json'], {
      cwd,
      env: { HOLDFAST_PORT: '0', HOLDFAST_WITNESS_PORT: '0', ...env },
    });
    const printed = JSON.parse((await firstLine) ?? '{}');
    if (!printed.ok) throw new Error(`holdfast ${args[0]} did not start:\n${(await ended).stderr}`);
    return { ...printed, stop: (signal = 'SIGTERM') => (child.kill(signal), ended) };
  }

  /** Runs agent.js with this build's recorder. `runOptions` are those of `startRun`. */
  agent(mode, runOptions, options) {
    return this.script(join(import.meta.dirname, 'agent.js'), [mode, JSON.stringify(runOptions)], options);
  }

  /** Runs `node script <the folder of this build> ...args`, and gives the JSON that it prints. */
  async script(path, args, options) {
    const { stdout, stderr } = await startNode([path, this.folder, ...args], options).ended;
    if (stdout === '') throw new Error(`${path} printed nothing:\n${stderr}`);
    return JSON.parse(stdout);
  }
}

export const today = new Build(join(import.meta.dirname, '../..'), HOLDFAST_BIN);

/** With none of the developer's settings. */
function startNode(args, { env, cwd } = {}) {
  const { PATH, SystemRoot, TMPDIR } = process.env;
  const child = spawn(process.execPath, args, {
    cwd,
    env: { PATH, SystemRoot, TMPDIR, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  running.add(child);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([status]) => {
    running.delete(child);
    return { status, ...output };
  });
  const firstLine = new Promise((resolve) => {
    child.stdout.on('data', () => output.stdout.includes('\n') && resolve(output.stdout.split('\n')[0]));
    child.once('close', () => resolve(undefined));
  });
  return { child, firstLine, ended };
}
