// Plain JavaScript, so that benchmarks can use it without a test runner.
import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './free-port.js';

/** The program as it is shipped. */
export const SHIPPED_BIN = join(import.meta.dirname, '../../dist/bin/holdfast.cjs');
/** In a test, the copy that starts a log quickly (see packed-program.setup.js). A benchmark gets the shipped one. */
export const programFolder = () => process.env.TEST_PACKED_PROGRAM ?? join(import.meta.dirname, '../..');
const testedProgram = () => join(programFolder(), 'dist/bin/holdfast.cjs');
export const HOLDFAST_BIN = testedProgram();

const START_TIMEOUT_MS = 200_000;
const KEPT_OUTPUT = 1024 * 1024;

const running = new Set();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** Without the developer's own DATABASE_URL, HOLDFAST_… and the like. */
export function cleanEnvironment(env = {}) {
  const { PATH, SystemRoot, TMPDIR } = process.env;
  return { PATH, SystemRoot, TMPDIR, ...env };
}

/**
 * Starts the built `holdfast serve`. Without `dataFolder` it makes one, which `remove()` deletes.
 * If the program exits instead, the error carries its `status`, `stdout` and `stderr`.
 */
export function startLog({ dataFolder, port = 0, env = {}, flags = [], program } = {}) {
  return new LogProcess({ program, command: ['serve'], dataFolder, port, env, flags }).startOrRemove();
}

/** A `holdfast` command that has a data folder and listens on a port. */
export class ServiceProcess {
  url;
  stdout = '';
  stderr = '';
  /** Resolves to `{ status, signal }`. */
  exited;
  #child;
  #options;
  #ownFolder;

  constructor({ dataFolder, port, ...options }) {
    if (dataFolder === undefined) this.#ownFolder = mkdtempSync(join(tmpdir(), 'holdfast-log-'));
    this.dataFolder = dataFolder ?? join(this.#ownFolder, 'data');
    this.port = port;
    this.#options = options;
  }

  get pid() {
    return this.#child.pid;
  }

  async startOrRemove() {
    try {
      return await this.start();
    } catch (error) {
      await this.remove();
      throw error;
    }
  }

  /** On the same port and folder as before. `env` and `flags`, if given, replace the earlier ones. */
  async start(options = {}) {
    const { program = testedProgram(), command, env, flags } = Object.assign(this.#options, options);
    this.port ||= await freePort();
    const { folderFlag = '--data' } = this.#options;
    const args = [program, ...command, folderFlag, this.dataFolder, '--port', String(this.port), ...flags];
    const child = spawn(process.execPath, args, {
      env: cleanEnvironment(env),
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    running.add((this.#child = child));
    for (const stream of ['stdout', 'stderr']) {
      this[stream] = '';
      child[stream].setEncoding('utf8').on('data', (text) => {
        if (this[stream].length < KEPT_OUTPUT) this[stream] += text;
      });
    }
    this.exited = new Promise((resolve) => {
      child.once('close', (status, signal) => {
        running.delete(child);
        resolve({ status, signal });
      });
    });
    this.url = await this.#listening();
    return this;
  }

  async restart(options = {}) {
    await this.stop();
    return this.start(options);
  }

  stop() {
    return this.kill('SIGTERM');
  }

  kill(signal = 'SIGKILL') {
    this.#child.kill(signal);
    return this.exited;
  }

  async remove() {
    await this.kill();
    if (this.#ownFolder) rmSync(this.#ownFolder, { recursive: true, force: true });
  }

  #listening() {
    const child = this.#child;
    const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
    return new Promise((resolve, reject) => {
      const look = () => {
        const url = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec(this.stdout)?.[0];
        if (url === undefined) return;
        child.stdout.off('data', look);
        resolve(url);
      };
      child.stdout.on('data', look);
      void this.exited.then(({ status, signal }) => {
        const { stdout, stderr } = this;
        const error = new Error(
          `holdfast ${this.#options.command[0]} ended (${status ?? signal}) before it listened:\n${stderr}`,
        );
        reject(Object.assign(error, { status, stdout, stderr }));
      });
    }).finally(() => clearTimeout(timer));
  }
}

class LogProcess extends ServiceProcess {
  trustPath = join(this.dataFolder, 'trust.txt');

  /** Of the recorder `local`; undefined for a log made by `init`. */
  get token() {
    return /^export HOLDFAST_TOKEN='?([\w-]+)/m.exec(this.#read('client.env') ?? '')?.[1];
  }

  get adminToken() {
    return this.#read('admin.token')?.trim();
  }

  /** What points the command line at this log. */
  get env() {
    return { HOLDFAST_URL: this.url, HOLDFAST_TRUST: this.trustPath, HOLDFAST_TOKEN: this.token };
  }

  #read(name) {
    const path = join(this.dataFolder, name);
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  }
}
