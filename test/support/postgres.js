// A throw-away Postgres cluster on a loopback port, for tests and benchmarks.
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePort } from './free-port.js';

const DEBIAN = '/usr/lib/postgresql';

/** The path of one of Postgres's programs, such as pg_dump. */
export function postgresProgram(name) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const folder = [
    spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim(),
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    ...process.env.PATH.split(delimiter),
  ].find((candidate) => candidate && existsSync(join(candidate, 'initdb')));
  if (!folder) throw new Error('Postgres is not installed. Install it (apt-get install postgresql).');
  return join(folder, name);
}

/** Postgres refuses to run as root. */
export function unprivilegedUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Runs SQL on a connection of its own, and returns the rows. */
export async function queryOnce(url, sql, values) {
  const client = new pg.Client(url).on('error', () => {});
  try {
    await client.connect();
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** Creates an empty database on the server that `serverUrl` names, and returns its URL. */
export async function createDatabase(serverUrl, prefix = 'holdfast_test') {
  const name = `${prefix}_${randomBytes(6).toString('hex')}`;
  await queryOnce(serverUrl, `CREATE DATABASE ${name}`);
  return Object.assign(new URL(serverUrl), { pathname: name }).href;
}

/** Starts a new cluster. `settings` go into its postgresql.conf. */
export async function startPostgres({ settings = {} } = {}) {
  const user = unprivilegedUser();
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-postgres-'));
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const flags = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync'];
  await promisify(execFile)(postgresProgram('initdb'), [...flags, folder], options);

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
  appendFileSync(join(folder, 'postgresql.conf'), lines.join(''));

  let server;
  const running = () => server?.exitCode === null && server.signalCode === null;
  const quit = () => server?.kill('SIGQUIT');

  async function start() {
    let log = '';
    for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(25)) {
      // Tried again, since Postgres will not start while any process of a killed server lingers.
      if (!running()) {
        server = spawn(postgresProgram('postgres'), ['-D', folder], {
          ...options,
          stdio: ['ignore', 'ignore', 'pipe'],
        });
        server.stderr.on('data', (text) => (log = (log + text).slice(-2000)));
      }
      if (await queryOnce(url, 'SELECT 1').catch(() => false)) return;
    }
    quit();
    throw new Error(`Postgres did not start:\n${log}`);
  }

  async function end(signal) {
    if (!running()) return;
    server.kill(signal);
    await once(server, 'exit');
  }

  process.once('exit', quit);
  await start();
  return {
    url,
    port,
    folder,
    /** The URL of a new, empty database. */
    createDatabase: () => createDatabase(url),
    /** Starts it again, with its data and on its port, after `kill` or `shutDown`. */
    start,
    /** A clean shutdown that keeps the data. */
    shutDown: () => end('SIGINT'),
    /** kill -9 of the server and all its children. */
    async kill() {
      if (!running()) return;
      // Paused first, so that it neither forks nor reacts to its children's deaths.
      server.kill('SIGSTOP');
      for (const pid of childrenOf(server.pid)) process.kill(pid, 'SIGKILL');
      await end('SIGKILL');
    },
    /** A clean shutdown, if it is running, and a start. */
    async restart() {
      await end('SIGINT');
      await start();
    },
    /** Ends it, and deletes its data. */
    async stop() {
      process.off('exit', quit);
      await end('SIGQUIT');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

function childrenOf(pid) {
  const list =
    process.platform === 'linux'
      ? readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
      : execFileSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' });
  return list.split(/\s+/).filter(Boolean).map(Number);
}
