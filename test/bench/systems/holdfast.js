import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startLog } from '../../support/log-process.js';
import { startDelay } from './delay.js';
import { startDatabase } from './postgres.js';

/**
 * The built `holdfast serve`, as shipped. `flags` and `env` go to each instance. `databaseMs` is added to each of
 * their round trips to Postgres.
 */
export async function startHoldfast(
  bench,
  { name = 'Holdfast', embedded, instances = 1, databaseMs, flags, env } = {},
) {
  const database = embedded ? undefined : await startDatabase(bench);
  const relay = databaseMs ? await startDelay(bench, database.url, databaseMs) : undefined;
  const logs = [];
  while (logs.length < instances) {
    const dataFolder = logs.length > 0 ? folderWithKey(logs[0], logs.length) : undefined;
    const log = await startLog({
      dataFolder,
      flags,
      env: { DATABASE_URL: (relay ?? database)?.url, ...env },
    });
    // A clean stop, so that a profile asked for in `env` is written.
    bench.defer(() => log.stop().then(() => log.remove()));
    logs.push(log);
  }
  const [log] = logs;
  return {
    name,
    urls: logs.map(({ url }) => url),
    token: log.token,
    key: /^log (\S+)/m.exec(readFileSync(log.trustPath, 'utf8'))[1],
    pids: {
      server: logs.map(({ pid }) => pid),
      ...(database && { postgres: [database.pid] }),
      ...(relay && { relay: [relay.pid] }),
    },
    log,
    databaseUrl: database?.url,
  };
}

function folderWithKey({ dataFolder }, number) {
  const folder = `${dataFolder}-${number}`;
  mkdirSync(folder, { mode: 0o700 });
  copyFileSync(join(dataFolder, 'log.key'), join(folder, 'log.key'));
  return folder;
}

/** Registers a recorder whose rate limit is out of reach. */
export async function addRecorder({ log }, recorder) {
  const response = await fetch(`${log.url}/admin/recorders`, {
    method: 'POST',
    headers: { authorization: `Bearer ${log.adminToken}`, 'content-type': 'application/json' },
    body: JSON.stringify({ ratePerSecond: 1e9, ...recorder }),
  });
  if (!response.ok) throw new Error(`The log refused recorder ${recorder.name}: ${await response.text()}`);
  return response.json();
}
