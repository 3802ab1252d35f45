// A throw-away PgBouncer on a loopback port.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { freePort } from './free-port.js';
import { queryOnce, unprivilegedUser } from './postgres.js';
import { temporaryFolder } from './temporary-folder.js';

/** Stands in front of the database at `databaseUrl` until the test ends. `settings` go into its pgbouncer.ini. */
export async function startPgBouncer(databaseUrl, settings) {
  const { hostname, port, username, password } = new URL(databaseUrl);
  const folder = temporaryFolder();
  chmodSync(folder, 0o755);
  const [config, users] = ['pgbouncer.ini', 'users.txt'].map((name) => join(folder, name));
  writeFileSync(users, `"${username}" "${decodeURIComponent(password)}"\n`);
  const listenPort = await freePort();
  const url = Object.assign(new URL(databaseUrl), { hostname: '127.0.0.1', port: listenPort }).href;
  const fixed = {
    listen_addr: '127.0.0.1',
    listen_port: listenPort,
    unix_socket_dir: '',
    auth_type: 'trust',
    auth_file: users,
  };

  let child;
  async function stop() {
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }
  async function restart(chosen) {
    await stop();
    const lines = Object.entries({ ...fixed, ...chosen }).map(([name, value]) => `${name} = ${value}\n`);
    writeFileSync(
      config,
      `[databases]\n* = host=${hostname} port=${port || 5432}\n[pgbouncer]\n${lines.join('')}`,
    );
    const env = { PATH: `${process.env.PATH}:/usr/sbin` };
    child = spawn('pgbouncer', [config], { ...unprivilegedUser(), env, stdio: 'ignore' });
    await once(child, 'spawn').catch((cause) => {
      throw new Error('PgBouncer is not installed. Install it (apt-get install pgbouncer).', { cause });
    });
    await vi.waitFor(() => queryOnce(url, 'SELECT'), { timeout: 30_000, interval: 25 });
  }
  onTestFinished(stop);
  await restart(settings);
  return { url, restart };
}
