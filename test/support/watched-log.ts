import { randomBytes } from 'node:crypto';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startLog } from './log-process.js';
import { temporaryFolder } from './temporary-folder.js';

/** A running log that audits itself every second, and is removed after the test. */
export async function startWatched(url, { env, ...options } = {}) {
  const log = await startLog({
    ...options,
    env: { DATABASE_URL: url, HOLDFAST_SELF_AUDIT_INTERVAL: '1', ...env },
  });
  onTestFinished(() => log.remove());
  return log;
}

export function startSecond(first, url, options = {}) {
  const dataFolder = temporaryFolder();
  copyFileSync(join(first.dataFolder, 'log.key'), join(dataFolder, 'log.key'));
  return startWatched(url, { dataFolder, ...options });
}

/** Submits new roots, and returns the status. */
export async function submit(log, count = 1, token = log.token) {
  const digest = () => randomBytes(32).toString('hex');
  const roots = Array.from({ length: count }, () => ({ root: digest(), manifest: digest() }));
  const reply = await fetch(`${log.url}/roots/batch`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ roots }),
  });
  const { results } = await reply.json();
  return results?.[0].status ?? reply.status;
}

/** "ready", or the problem's code and detail. */
export async function readiness(log) {
  const reply = await fetch(`${log.url}/readyz`);
  const { code, detail } = await reply.json();
  return reply.status === 200 ? 'ready' : `${code}: ${detail}`;
}

export const expectEventually = (read) => expect.poll(read, { timeout: 90_000, interval: 50 });

/** SQL that gets past the append-only triggers. */
export const tampering = (sql) => `BEGIN; SET LOCAL session_replication_role = replica; ${sql}; COMMIT`;

/** Run twice, it repairs what it damaged. */
export const flipBit = (table, column, where) =>
  tampering(
    `UPDATE ${table} SET ${column} = set_bit(${column}, 9, 1 - get_bit(${column}, 9)) WHERE ${where}`,
  );
